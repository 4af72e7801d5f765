"""What tables mean: edges, incidences, nodes, cells, labels and features. `cocycle.data.table` opens them."""
