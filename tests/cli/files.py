"""A few translations, and writers of the formats that the command reads."""

import csv
import json
from pathlib import Path
from xml.sax.saxutils import escape

SOURCES = ["Die Katze saß auf der Matte.", "Er sagte: „Nein, danke“.", "Es regnet & schneit."]
REFERENCES = ["The cat sat on the mat.", 'He said: "No, thank you".', "It rains & snows today."]
GOOD = ["The cat sat on a mat.", 'He said: "No, thanks".', "It rains & snows today."]
BAD = ["A cat is on the rug.", "", "It is raining & snowing."]


def write_text(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def rows(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def write_jsonl(name, records):
    write_text(name, map(json.dumps, records))


def write_csv(name, records, encoding="utf-8", **dialect):
    with open(name, "w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(records[0]), **dialect)
        writer.writeheader()
        writer.writerows(records)


def xliff1(units, language="en"):
    body = "".join(
        f'<trans-unit id="{i}"><source>{source}</source><target>{target}</target>'
        "<alt-trans><target>an older translation</target></alt-trans></trans-unit>"
        for i, source, target in units
    )
    return (
        '<?xml version="1.0"?><xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f'<file original="a" source-language="de" target-language="{language}"><body><group>{body}'
        '<trans-unit id="n" translate="no"><source>ACME</source></trans-unit>'
        "</group></body></file></xliff>"
    )


def xliff2(units):
    body = "".join(
        f'<unit id="{i}"><notes><note>a note</note></notes><segment>\n <source>{source}</source>\n'
        f" <target>{target}</target></segment></unit>"
        for i, source, target in units
    )
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="de" '
        f'trgLang="en-GB"><file id="f">{body}</file></xliff>'
    )


def tmx(units, extra=""):
    body = "".join(
        f'<tu tuid="{i}"><tuv xml:lang="EN-US"><seg>{target}</seg></tuv>'
        f'<tuv xml:lang="de-DE"><seg>{source}</seg></tuv>{extra}</tu>'
        for i, source, target in units
    )
    return (
        '<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx version="1.4"><header srclang="de"/>'
        f"<body>{body}</body></tmx>"
    )


def units(targets):
    pairs = zip(SOURCES, targets, strict=True)
    return [(f"u{i}", escape(source), escape(target)) for i, (source, target) in enumerate(pairs)]
