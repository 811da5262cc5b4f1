"""oddsmith imports its optional and slow dependencies only when a call requires them."""

from support import run_python


def list_imported_modules(script):
    """Return the names in `sys.modules` after a new interpreter runs `script`."""
    return set(run_python("-c", f"{script}\nimport sys; print(*sys.modules)").stdout.split())


def test_import_does_not_load_slow_dependencies():
    modules = list_imported_modules("import oddsmith")
    assert modules & {"sklearn", "scipy", "pandas", "narwhals"} == set()


def test_public_names_and_fit_do_not_load_optional_dependencies():
    script = """
import oddsmith as od
for name in od.__all__:
    getattr(od, name)
od.LDA().fit_transform([[0], [1], [2], [4]], [0, 0, 1, 1])
"""
    modules = list_imported_modules(script)
    assert modules & {"sklearn", "scipy", "pandas", "matplotlib", "tqdm"} == set()


def test_import_succeeds_if_threadpoolctl_lacks_register():
    script = "import threadpoolctl; del threadpoolctl.register; import oddsmith"
    assert "oddsmith" in list_imported_modules(script)
