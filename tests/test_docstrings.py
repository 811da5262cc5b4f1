"""Every public function, class and method has a complete numpydoc docstring."""

import inspect
import re

import pytest

import oddsmith as od
import oddsmith.dask
import oddsmith.plot

MAX_SIGNATURE_LENGTH = 600


def iterate_public_objects():
    """Yield the name and definition of each exported object and of its public members."""
    for module in od, oddsmith.plot, oddsmith.dask:
        for name in module.__all__:
            if not callable(value := getattr(module, name)):
                continue
            yield f"{module.__name__}.{name}", value
            for base in value.__mro__ if inspect.isclass(value) else ():
                if base.__module__.startswith("oddsmith"):
                    for member in vars(base).keys() - getattr(base, "__annotations__", {}).keys():
                        if not member.startswith("_"):
                            yield f"{name}.{member}", getattr(value, member)


PUBLIC_OBJECTS = dict(sorted(iterate_public_objects(), key=lambda item: item[0]))
FUNCTIONS = {
    name: value
    for name, value in PUBLIC_OBJECTS.items()
    if inspect.isroutine(value) and callable(value)
}
CLASSES = {name: value for name, value in PUBLIC_OBJECTS.items() if inspect.isclass(value)}


def parse_sections(value):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value) or "", flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def find_described_names(section):
    """Return the names of the entries that have an indented description."""
    headers = re.findall(r"^(\S[^:\n]*?)(?: :.*)?\n +\S", section, flags=re.M)
    return {name.strip("* ") for header in headers for name in header.split(",")}


def get_parameter_names(value):
    names = inspect.signature(value).parameters
    return {name for name in names if name != "self" and not name.startswith("_")}


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_public_object_has_a_docstring(name):
    assert PUBLIC_OBJECTS[name].__doc__


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_documents_its_parameters_and_result(name):
    function = FUNCTIONS[name]
    sections, signature = parse_sections(function), inspect.signature(function)
    assert find_described_names(sections.get("Parameters", "")) == get_parameter_names(function)
    assert "Returns" in sections or signature.return_annotation in ("None", "NoReturn")
    assert len(str(signature)) < MAX_SIGNATURE_LENGTH


@pytest.mark.parametrize(
    "name", [name for name, cls in CLASSES.items() if not issubclass(cls, Exception)]
)
def test_class_documents_its_parameters_or_attributes(name):
    sections = parse_sections(CLASSES[name])
    described = find_described_names(
        sections.get("Parameters", "") + sections.get("Attributes", "")
    )
    is_result = "Parameters" not in sections and "Attributes" in sections
    fields = getattr(CLASSES[name], "__dataclass_fields__", {})
    expected = {field for field in fields if not field.startswith("_")}
    assert (expected if is_result else get_parameter_names(CLASSES[name])) <= described
