"""Teaches Griffe, which reads the docstrings for the site, two habits of ours."""

import re
from itertools import groupby
from operator import attrgetter
from typing import Any

from griffe import DocstringParameter, DocstringSectionParameters, Extension, Object


class DocstringStyle(Extension):
    def on_instance(self, *, obj: Object, **context: Any) -> None:
        """Doctests end a docstring, with no heading."""
        if obj.docstring and "Examples\n---" not in obj.docstring.value:
            obj.docstring.value = re.sub(r"(?m)^(?=>>> )", "Examples\n--------\n", obj.docstring.value, count=1)

    def on_object(self, *, obj: Object, **context: Any) -> None:
        """Parameters that share a description share an entry. Their types are in the signature."""
        for section in obj.docstring.parsed if obj.docstring else ():
            if isinstance(section, DocstringSectionParameters):
                section.value = [
                    DocstringParameter(", ".join(parameter.name for parameter in group), description=text)
                    for text, group in groupby(section.value, attrgetter("description"))
                ]
