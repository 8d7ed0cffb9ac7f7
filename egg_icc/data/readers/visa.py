"""The XML files of the Visual Attributes for Concepts."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from egg_icc.data.readers.text import read_text, usual_spellings
from egg_icc.errors import InputError

MAX_XML_BYTES = 16 * 2**20
MAX_XML_DEPTH = 32


def read_visa(path: Path, reading: str) -> list[tuple[str, frozenset[str]]]:
    """Each concept's name and attributes, from one file or a folder of them."""
    read = [
        (concept.attrib["name"].strip(), _attributes(concept, reading), file)
        for file in _files(path)
        for concept in _concept_elements(file)
    ]
    spelling = usual_spellings((attribute for _, attributes, _ in read for attribute in attributes), str.casefold)
    found, sources = [], dict[Any, Path]()
    for name, attributes, file in read:
        found.append((name, frozenset(spelling[attribute] for attribute in attributes)))
        if (first := sources.setdefault(found[-1], file)) != file:
            raise InputError(f"{first} and {file} both hold the concept {name!r}; is one a copy? Keep only one")
    return found


def _files(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    files = [f for f in sorted(place.glob("*")) if f.suffix.lower() == ".xml" and not f.name.startswith(".")]
    if not files:
        raise InputError(
            f"CONCEPTS needs the VisA XML files, and {place} has none. Run `python -m egg_icc download concepts`, "
            "or name their folder with --data_path"
        )
    return files


def _concept_elements(file: Path) -> list[Element]:
    try:
        root = ElementTree.fromstring(read_text(file, MAX_XML_BYTES).lstrip())
    except ParseError as error:
        raise InputError(f"{file} is not well-formed XML: {error}") from error
    except DefusedXmlException as error:
        raise InputError(f"{file} declares XML entities, which VisA files do not have") from error
    level = [root]
    for _ in range(MAX_XML_DEPTH):
        for element in level:
            element.tag = element.tag.lower().rpartition("}")[2]
            element.attrib = {key.lower(): value for key, value in element.attrib.items()}
        level = [child for element in level for child in element]
    if level:
        raise InputError(f"{file} nests elements more than {MAX_XML_DEPTH} deep")
    elements = list(root.iter("concept"))
    if not elements or not all(element.get("name", "").strip() for element in elements):
        raise InputError(f'{file} is not a VisA file: expected <concept name="..."> elements, each with a name')
    return elements


def _attributes(concept: Element, reading: str) -> frozenset[str]:
    groups = [group for group in concept if group.tag != "concept"]  # earmuffs is nested inside belt
    texts = [group.text or "" if reading == "paper" else " ".join(group.itertext()) for group in groups]
    return frozenset(word for text in texts for word in text.split())
