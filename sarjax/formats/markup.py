"""Parsing XML: products' metadata, and label files."""

from xml.etree import ElementTree

from sarjax.errors import InputError


class _WithoutDoctype(ElementTree.TreeBuilder):
    """Entities, which can swell or name other files, are declared there. No product has one."""

    def doctype(self, *_: object) -> None:
        raise ElementTree.ParseError("it has a DOCTYPE, which is not read")


def xml_root(text: bytes, name: str, fix: str, *, doctype: bool = False) -> ElementTree.Element:
    """`doctype` allows one, as a labelling tool may write it."""
    builder = ElementTree.TreeBuilder() if doctype else _WithoutDoctype()
    try:
        return ElementTree.fromstring(text, ElementTree.XMLParser(target=builder))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{name} is not usable XML: {error}. {fix}") from error
