site_name: cocycle
site_description: Topological deep learning, from your files to a trained, saved and scored model.
use_directory_urls: false  # so that the site also opens from disk
exclude_docs: "*.py\n__pycache__/"
watch: [README.md, CHANGELOG.md, src, tools]

nav:
  - Start:
      - cocycle: index.md
      - A spreadsheet and an edge list: tutorials/spreadsheet.md
      - Hypergraphs: tutorials/hypergraphs.md
      - Meshes: tutorials/meshes.md
      - Molecules: tutorials/molecules.md
      - Your own layer, and PyG: tutorials/layers.md
      - From TopoBench and TopoModelX: migrating.md
      - Changelog: changelog.md
  - Data:
      - Tables: data.md
      - Columns as features: columns.md
      - Molecules: molecules.md
      - Meshes: meshes.md
      - Other formats: formats.md
      - Named data sets: datasets.md
      - Complexes: complexes.md
      - Liftings: liftings.md
      - Limits: limits.md
  - Training:
      - Training and predicting: training.md
      - Imperfect data: defaults.md
      - Several targets: targets.md
      - Comparing and tuning: compare.md
      - Benchmarks: benchmark.md
      - The report: report.md
      - Links and edge targets: links.md
      - Pretraining: transfer.md
      - Your own training loop: loops.md
      - Scaling up:
          - Large graphs: sampling.md
          - Resuming, and torchrun: distributed.md
          - Processes and clusters: clusters.md
          - GPUs: gpu.md
  - Models:
      - The in-context model: incontext.md
      - Deep networks: trunk.md
      - Gradient-boosted trees: trees.md
      - Sheaf networks: sheaves.md
      - Holonomy and the audit: holonomy.md
      - GAUGE: gauge.md
      - Belief propagation: belief.md
      - Schemes: schemes.md
      - Catalogue: catalogue.md
      - Your own models, liftings and tasks: extending.md
  - Measurements:
      - Scores and speed: results.md
      - Speed and growth: speed.md
      - The TDL Challenge: challenge.md
      - The holonomy study: holonomy-study.md
      - The transfer study: transfer-study.md
  - Reference:
      - Command line: commands.md
      - Python:
          - Training: api/training.md
          - Data: api/data.md
          - Complexes: api/complexes.md
          - Models: api/models.md
          - Schemes: api/schemes.md
          - Primitives: api/ops.md
  - Developing:
      - Architecture: architecture.md

theme:
  name: material
  font: false
  features: [navigation.tabs, navigation.sections, navigation.footer, content.code.copy]
  palette: {primary: blue grey, accent: pink}
extra_css: [site.css]

hooks: [tools/site_hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [tools/docstring_style.py]
            filters: ["!^_"]
            line_length: 88
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
