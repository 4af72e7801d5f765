"""Times every model, lifting, encoding, reader and command at three sizes, beside a peer or a GCN baseline.

Run it from the repository's root, on Linux: python -m benchmarks.suite
"""
