"""The help is right, and needs no numerical library."""

import subprocess
import sys

import pytest
from support import ROOT

from mdss_plugin import plugins
from mdss_plugin.cli.main import main
from mdss_plugin.method.registry import MODELS
from mdss_plugin.scores.criteria import CRITERIA

SCRIPT = """
import sys
from mdss_plugin.cli.main import main
try:
    main(sys.argv[1:])
finally:
    print("loaded:", sorted({"numpy", "pandas", "scipy"}.intersection(sys.modules)))
"""


def test_the_help_lists_the_registered_choices(capsys):
    with pytest.raises(SystemExit):
        main(["discover", "--help"])
    printed = capsys.readouterr().out
    registered = {"model": MODELS, "direction": CRITERIA, "search": sorted(plugins.installed("searchers"))}
    for flag, choices in registered.items():
        assert f"--{flag} {{{','.join(choices)}}}" in printed


@pytest.mark.parametrize(
    "arguments", ["--help", "compare --help", "discover --model cubic", "explain r.json"]
)
def test_help_and_usage_errors_load_no_numerical_library(arguments):
    command = [sys.executable, "-c", SCRIPT, *arguments.split()]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    assert printed.stdout.endswith("loaded: []\n")
