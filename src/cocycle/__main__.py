from cocycle.cli import app

app(prog_name="cocycle")
