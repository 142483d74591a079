"""Compiles the package in the folder that the arguments name, and makes the index of Hermes."""

import compileall
import importlib
import os
import sys

sys.path.append(sys.argv[1])
compileall.compile_dir(os.path.join(sys.argv[1], "hermes_sidecar"), quiet=2)
importlib.import_module("hermes_sidecar.hermes.index").current()
print("\nnull")
