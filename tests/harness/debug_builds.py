"""targets/units.cpp, built with its DWARF in each of the forms that toolchains give it."""

import subprocess

from harness.machine import tool
from harness.targets import SOURCES

SPLIT = "-gsplit-dwarf"
ZSTD = "objcopy --compress-debug-sections=zstd"
# The compiler with its flags, and then commands to run in the folder.
FORMS = {
    "plain": ["g++"],
    "without types": ["g++ -g1"],
    "zstd": ["g++", f"{ZSTD} units"],
    "zlib": ["clang++ -gz"],
    "gnu zlib": ["g++ -gz=zlib-gnu"],
    "dwo": [f"g++ {SPLIT}"],
    "dwo 4": [f"g++ {SPLIT} -gdwarf-4"],
    "dwo with types": [f"g++ {SPLIT} -fdebug-types-section"],
    "dwo of clang": [f"clang++ {SPLIT} -fsplit-dwarf-inlining"],
    "dwo in zstd": [f"g++ {SPLIT}", f"{ZSTD} 1.dwo", f"{ZSTD} units"],
    "dwp": [f"clang++ {SPLIT}", "llvm-dwp -e units -o units.dwp", "rm 1.dwo 2.dwo 3.dwo"],
    "dwp 4": [f"g++ {SPLIT} -gdwarf-4", "dwp -e units", "rm 1.dwo 2.dwo 3.dwo"],
    "debug_names": ["clang++ -gpubnames"],
    "gdb_index of lld": ["g++ -ggnu-pubnames -fuse-ld=lld -Wl,--gdb-index"],
    "gdb_index of gdb": ["g++", "gdb-add-index units"],
    "gdb_index of gold": ["clang++ -fuse-ld=gold -Wl,--gdb-index"],
    "lto": ["g++ -flto"],
    "dwz": ["g++", "cp units twin", "dwz -m shared.debug units twin"],
}


def call(command, folder):
    program, *words = command.split() if isinstance(command, str) else command
    subprocess.run([tool(program), *words], cwd=folder, check=True, capture_output=True)


def build_units(folder, form):
    """Returns the program's path. The units are 1.o, 2.o and 3.o."""
    compiler, *afterwards = FORMS[form]
    common = compiler.replace("++", "++ -O2 -g").split()
    for unit in "123":
        call([*common, f"-DUNIT={unit}", "-c", SOURCES / "units.cpp", "-o", f"{unit}.o"], folder)
    call([*common, "1.o", "2.o", "3.o", "-o", "units"], folder)
    for command in afterwards:
        call(command, folder)
    return folder / "units"
