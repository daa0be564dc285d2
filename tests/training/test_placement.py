import os
import subprocess
import sys


def test_the_compilation_cache_recovers_from_an_interrupted_write(tmp_path):
    program = (
        "import jax, jaxstock; jaxstock.cache_compilation(); "
        "jax.config.update('jax_persistent_cache_min_compile_time_secs', 0); jax.jit(abs)(-1)"
    )
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path))
    environment = os.environ | home | {"JAX_COMPILATION_CACHE_DIR": ""}

    def compile_once():
        subprocess.run([sys.executable, "-c", program], env=environment, check=True)
        return {path: path.read_bytes() for path in tmp_path.rglob("*-cache")}

    [(entry, whole)] = compile_once().items()
    entry.write_bytes(whole[:10])
    next(tmp_path.rglob("*-atime")).unlink()
    assert len(compile_once()[entry]) > 10
