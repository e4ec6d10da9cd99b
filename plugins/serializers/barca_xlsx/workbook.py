"""The parts of an .xlsx file, as ECMA-376 has them. The same rows always give the same bytes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from barca_core.plugin import Unfit
from barca_xlsx.cells import Style, cell_of, value_of

_LONGEST_TEXT = 32_767
_ROWS_MEASURED = 200
_WIDTHS = {Style.DATE: 10, Style.DATETIME: 19, Style.TIME: 8, Style.DURATION: 10}
# What XML can't hold or would change, and text that already looks like the escape for that.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPE = re.compile(r"_x([0-9A-F]{4})_")

_SHEET = "xl/worksheets/sheet1.xml"
_START = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
# The id of each style's number format. Those from 164 are the workbook's own.
_FORMATS = {Style.DATE: 164, Style.DATETIME: 165, Style.TIME: 21, Style.DURATION: 46, Style.INTEGER: 1}
_STYLES = "".join(
    f'<xf numFmtId="{_FORMATS.get(style, 0)}" fontId="{style is Style.HEADER:d}" fillId="0" borderId="0" xfId="0" '
    f'applyNumberFormat="1" applyFont="1" quotePrefix="{style in (Style.TEXT, Style.HEADER):d}"/>'
    for style in Style
)
_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_PACKAGE}/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/>'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
    f'<Override PartName="/{_SHEET}" ContentType="{_TYPE}.worksheet+xml"/>'
    f'<Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/></Types>',
    "_rels/.rels": f'<Relationships xmlns="{_PACKAGE}/relationships">'
    f'<Relationship Id="rId1" Type="{_LINKS}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
    "xl/workbook.xml": f'<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}"><bookViews><workbookView/></bookViews>'
    '<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>',
    "xl/_rels/workbook.xml.rels": f'<Relationships xmlns="{_PACKAGE}/relationships">'
    f'<Relationship Id="rId1" Type="{_LINKS}/worksheet" Target="worksheets/sheet1.xml"/>'
    f'<Relationship Id="rId2" Type="{_LINKS}/styles" Target="styles.xml"/></Relationships>',
    "xl/styles.xml": f'<styleSheet xmlns="{_MAIN}"><numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>'
    '<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>'
    '<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>'
    '<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    f'<cellXfs count="{len(Style)}">{_STYLES}</cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>',
}
_FROZEN_HEADER = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)


def write_workbook(file: BinaryIO, names: Sequence[str], count: int, rows: Iterable[Sequence[Any]]) -> None:
    with ZipFile(file, "w") as archive:
        for name, text in _PARTS.items():
            archive.writestr(_entry(name), _START + text)
        # Not every program reads ZIP64, which only a sheet of over 2 GB needs.
        with archive.open(_entry(_SHEET), "w", force_zip64=count * len(names) > 20_000_000) as sheet:
            sheet.writelines(text.encode() for text in _sheet(names, count, iter(rows)))


def read_workbook(path: str) -> list[list[Any]]:
    """The rows of a file from `write_workbook`, the header first."""
    rows: list[list[Any]] = []
    with ZipFile(path) as archive, archive.open(_SHEET) as sheet:
        for _, element in iterparse(sheet):
            if element.tag == f"{{{_MAIN}}}row":
                rows.append([_value(cell) for cell in element])
                element.clear()
    return rows


def _entry(name: str) -> ZipInfo:
    entry = ZipInfo(name)
    entry.compress_type = ZIP_DEFLATED
    return entry


def _sheet(names: Sequence[str], count: int, rows: Iterator[Sequence[Any]]) -> Iterator[str]:
    letters, first = [_letters(at) for at in range(len(names))], list(islice(rows, _ROWS_MEASURED))
    widths = "".join(
        f'<col min="{at}" max="{at}" width="{min(max(map(_width, cells)), 60) + 2}" customWidth="1"/>'
        for at, cells in enumerate(zip(names, *first, strict=True), 1)
    )
    extent = f'<dimension ref="A1:{letters[-1] if letters else "A"}{count + 1}"/>'
    columns = f"<cols>{widths}</cols>" if widths else ""
    yield f'{_START}<worksheet xmlns="{_MAIN}">{extent}{_FROZEN_HEADER}{columns}<sheetData>'
    header = [(name, Style.HEADER) for name in names]
    for number, cells in enumerate(chain([header], (map(cell_of, row) for row in chain(first, rows))), 1):
        texts = (_cell(f"{letter}{number}", *cell) for letter, cell in zip(letters, cells, strict=True))
        yield f'<row r="{number}">{"".join(texts)}</row>'
    yield "</sheetData></worksheet>"


def _cell(place: str, content: bool | float | str | None, style: Style) -> str:
    start = f'<c r="{place}" s="{style:d}"'
    if content is None:
        return f"{start}/>"
    if isinstance(content, bool):
        return f'{start} t="b"><v>{content:d}</v></c>'
    if not isinstance(content, str):
        return f"{start}><v>{content!r}</v></c>"
    if len(content) > _LONGEST_TEXT:
        raise Unfit(f"a cell holds {_LONGEST_TEXT:,} characters, and {place} would have {len(content):,}")
    text = content.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;")
    text = _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    return f'{start} t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


def _value(cell: Element) -> object:
    text, kind = "".join(cell.itertext()), cell.get("t")
    if kind == "inlineStr":
        return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    if not text:
        return None
    return text == "1" if kind == "b" else value_of(float(text), int(cell.get("s", 0)))


def _width(value: object) -> int:
    content, style = cell_of(value)
    return _WIDTHS.get(style) or min(len(str(content)), 12 if isinstance(content, float) else _LONGEST_TEXT)


def _letters(position: int) -> str:
    """A, B, ..., Z, AA."""
    rest, last = divmod(position, 26)
    return (_letters(rest - 1) if rest else "") + chr(ord("A") + last)
