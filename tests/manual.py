"""Execution of a manual page's code blocks."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import prodsys as ps
from prodsys.cli.app import run_command


def run_code_blocks(text, page_name):
    namespace = {"__name__": "__main__"}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(compile(block, page_name, "exec"), namespace)  # noqa: S102
        elif language == "sh":
            run_shell_block(block)
        elif language == "rules":
            system = ps.parse(block)
            assert ps.parse(system.to_text()) == system


def run_shell_block(block):
    """Run `prodsys` commands in this process, which has already loaded its kernels."""
    for line in block.replace("\\\n", " ").splitlines():
        tokens = shlex.split(line, comments=True)
        if tokens[:1] == ["prodsys"] and "|" not in tokens:
            with ExitStack() as stack:
                if tokens[-2] == ">":
                    file = stack.enter_context(Path(tokens[-1]).open("w", encoding="utf-8"))
                    stack.enter_context(redirect_stdout(file))
                    tokens = tokens[:-2]
                assert run_command(tokens[1:]) == 0, line
        elif tokens:
            command = f'prodsys() {{ "{sys.executable}" -m prodsys "$@"; }}; {line}'
            subprocess.run(command, shell=True, check=True)
