from riskmin.cli import app

app(prog_name="riskmin")
