"""A git repository of a tiny package, which builds with a back end of its own and so needs no index."""

import subprocess

BACK_END = """
import os, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    name, info = "NAME-1.0-py3-none-any.whl", "NAME-1.0.dist-info"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        for file in os.listdir("src/NAME"):
            compile(open("src/NAME/" + file).read(), file, "exec")
            wheel.write("src/NAME/" + file, "NAME/" + file)
        wheel.writestr(info + "/METADATA", "Metadata-Version: 2.1\\nName: NAME\\nVersion: 1.0\\n")
        wheel.writestr(info + "/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(info + "/RECORD", "")
    return name
"""
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "back_end"\nbackend-path = ["."]\n'


class Repository:
    def __init__(self, folder, name="lib"):
        self.folder, self.name = folder, name
        folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        (folder / "pyproject.toml").write_text(PROJECT)
        (folder / "back_end.py").write_text(BACK_END.replace("NAME", name))

    def git(self, *arguments):
        person = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        command = ["git", *person, "-C", self.folder, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, subject, tag=None, **modules):
        """Each keyword is a module of the package. Returns the commit's hash."""
        for module, code in modules.items():
            path = self.folder / "src" / self.name / f"{module}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        if tag:
            self.git("tag", tag)
        return self.git("rev-parse", "HEAD")

    def snapshot(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
