"""Runs cuvet migrate on a tree that a test writes."""

import functools
import os
import re
import shutil

import cuvet

DATA = cuvet.SOURCE / "tests/data/migrate"
ENVIRONMENT = {"PATH": os.environ["PATH"]}


def split_old_and_new(marked):
    """Returns the old and the new text of `marked`, in which [[old|new]] marks each change."""
    change = re.compile(r"\[\[(.*?)\|(.*?)\]\](?!\])", re.DOTALL)
    return change.sub(r"\1", marked), change.sub(r"\2", marked)


class SourceTree:
    def __init__(self, directory):
        self.directory = directory
        self.run_command = functools.partial(cuvet.run_command, "migrate", cwd=directory, env=ENVIRONMENT)

    def write(self, files):
        for name, content in files.items():
            path = self.directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def copy(self, name):
        if (DATA / name).is_dir():
            shutil.copytree(DATA / name, self.directory, dirs_exist_ok=True)
        else:
            shutil.copy(DATA / name, self.directory)
        return self

    def __getitem__(self, name):
        return (self.directory / name).read_bytes().decode()

    def read_files(self):
        files = [path for path in self.directory.rglob("*") if path.is_file() and ".git" not in path.parts]
        return {str(path.relative_to(self.directory)): path.read_bytes() for path in files}

    def run_json(self, *options, to="13.0", paths=(".",)):
        return cuvet.run_json_command("migrate", f"--to={to}", *options, *paths, cwd=self.directory, env=ENVIRONMENT)

    def migrate(self, **options):
        """Runs migrate --write, and asserts that a second run changes nothing."""
        report = self.run_json("--write", **options)
        assert self.run_json(**options).results == []
        return report

    def rewrite_file(self, text, name="a.cu", **options):
        """Returns the migrated `text`, without the #include lines of support headers."""
        self.report = self.write({name: text}).migrate(**options)
        lines = self[name].splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith('#include "cuvet_'))
