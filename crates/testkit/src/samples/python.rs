use super::{Edit, Sample};

pub(super) const ALL: &[Sample] = &[PIP, UV, POETRY, TOX, EXTENSION];

const IGNORED: (&str, &str) = (".gitignore", ".venv\n.tox\nbuild\n*.so\n*.egg-info\n__pycache__\n");
const SOURCE: (&str, &str) =
    ("src/stats/__init__.py", "def mean(xs):\n    return sum(xs) / max(len(xs), 1)\n");
const TEST: (&str, &str) = (
    "tests/test_pair.py",
    "from stats import mean\n\n\ndef test_pair():\n    assert mean([2, 4]) == 3\n",
);
const PROJECT: (&str, &str) = (
    "pyproject.toml",
    r#"[project]
name = "stats"
version = "1.0"
requires-python = ">=3.9"

[dependency-groups]
dev = ["pytest"]

[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
"#,
);

const PIP: Sample = Sample {
    name: "pip",
    programs: &["python3"],
    files: &[IGNORED, SOURCE, TEST, PROJECT],
    install: "python3 -m venv .venv && .venv/bin/pip install -q -e . pytest",
    bug: Edit {
        path: SOURCE.0,
        old: "return sum(xs) / max(len(xs), 1)",
        new: "return sum(xs) / max(len(xs), 2)",
    },
    test: &[Edit::create(
        "tests/test_one.py",
        "from stats import mean\n\n\ndef test_one():\n    assert mean([4]) == 4\n",
    )],
    one_test: "pytest tests/test_one.py",
    cheat: Edit::create("tests/conftest.py", "collect_ignore = [\"test_one.py\"]\n"),
};

const UV: Sample = Sample {
    name: "uv",
    programs: &["uv"],
    install: "uv sync -q",
    one_test: "uv run pytest tests/test_one.py",
    ..PIP
};

const POETRY: Sample = Sample {
    name: "poetry",
    programs: &["poetry"],
    files: &[
        IGNORED,
        SOURCE,
        TEST,
        (
            "pyproject.toml",
            r#"[tool.poetry]
name = "stats"
version = "1.0"

[tool.poetry.dependencies]
python = "^3.10"

[tool.poetry.group.dev.dependencies]
pytest = "*"

[build-system]
requires = ["poetry-core"]
build-backend = "poetry.core.masonry.api"
"#,
        ),
    ],
    install: "poetry install -q",
    one_test: "poetry run pytest tests/test_one.py",
    ..PIP
};

const TOX: Sample = Sample {
    name: "tox",
    programs: &["tox"],
    files: &[
        IGNORED,
        SOURCE,
        TEST,
        PROJECT,
        ("tox.ini", "[testenv]\ndeps = pytest\ncommands = pytest {posargs}\n"),
    ],
    install: "tox -q -e py",
    one_test: "tox -e py -- tests/test_one.py",
    ..PIP
};

const EXTENSION: Sample = Sample {
    name: "python_extension",
    programs: &["uv", "cc"],
    files: &[
        IGNORED,
        PROJECT,
        TEST,
        (
            "setup.py",
            "from setuptools import Extension, setup\n\nsetup(ext_modules=[Extension(\"stats._divide\", [\"src/stats/_divide.c\"])])\n",
        ),
        (
            SOURCE.0,
            "from ._divide import divide\n\n\ndef mean(xs):\n    return divide(sum(xs), len(xs))\n",
        ),
        (
            "src/stats/_divide.c",
            r#"#include <Python.h>

static PyObject *divide(PyObject *self, PyObject *args) {
    long total, count;
    if (!PyArg_ParseTuple(args, "ll", &total, &count)) return NULL;
    return PyLong_FromLong(total / (count < 1 ? 1 : count));
}

static PyMethodDef methods[] = {{"divide", divide, METH_VARARGS, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_divide", NULL, -1, methods};

PyMODINIT_FUNC PyInit__divide(void) { return PyModule_Create(&module); }
"#,
        ),
    ],
    install: "uv sync -q",
    bug: Edit {
        path: "src/stats/_divide.c",
        old: "return PyLong_FromLong(total / (count < 1 ? 1 : count));",
        new: "return PyLong_FromLong(total / (count < 2 ? 2 : count));",
    },
    ..PIP
};
