collect_ignore = ["tutorials"]  # their Python needs what their shell made, so tests/test_docs.py runs both
