import os
import sys
from importlib.metadata import files


def main() -> None:
    """Replaces this process with the executable, which is in the installer's scripts directory."""
    executable = next(file for file in files("cuvet") or [] if file.parts[-2:] == ("bin", "cuvet"))
    os.execv(str(executable.locate()), ["cuvet", *sys.argv[1:]])


if __name__ == "__main__":
    main()
