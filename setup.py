"""setup.cfg describes the package. This adds the ready steering files, which lie outside its folder."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

EXAMPLES = Path("user_dir_examples")


class BuildWithReadyFiles(build_py):
    # As a second package_dir, they would make every editable install warn.
    def run(self) -> None:
        super().run()
        for file in [] if self.editable_mode else EXAMPLES.glob("t5-*/*.pt"):
            copy = Path(self.build_lib, "fairseq_neuron_steer", "ready", file.relative_to(EXAMPLES))
            self.mkpath(str(copy.parent))
            self.copy_file(str(file), str(copy))


setup(cmdclass={"build_py": BuildWithReadyFiles})
