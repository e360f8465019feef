"""Reads a report: its data, and what a browser shows of it."""

import json
import re


def page_data(html):
    return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', html, re.S)[1])


def lines(page):
    numbers = page.locator("#listing tbody tr:first-child .number").all_text_contents()
    return [int(number) for number in numbers]


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def styles(page, selector, name):
    return page.locator(selector).evaluate_all(f"all => all.map(e => getComputedStyle(e).{name})")
