from riskmin.cli import app

app()
