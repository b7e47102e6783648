import subprocess
import sys

from typer.testing import CliRunner

from botorch_mvr.cli import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def ok(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.output
    return result


def spawn(*arguments, before=""):
    """Start a command in a process of its own, after some code."""
    code = f"{before}\nfrom botorch_mvr.cli import app; app()"
    command = [sys.executable, "-B", "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
