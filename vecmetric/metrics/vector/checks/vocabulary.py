"""The words that stand beside numbers, or for them. A word that is not listed proves nothing."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    kind: str
    size: float
    """In the base unit of its kind; 0 where no factor converts it."""


def _spellings(table: str) -> dict[str, list[str]]:
    """For each spelling on a line `fields: spellings`, that line's fields."""
    lines = (line.split(":") for line in table.strip().splitlines())
    return {word: fields.split() for fields, words in lines for word in words.split()}


UNITS = {
    word: Unit(kind, float(size))
    for word, (kind, size) in _spellings("""
    mass 1e-9: ng
    mass 1e-6: µg μg mcg мкг microgram micrograms mikrogramm 微克
    mass 1e-3: mg мг milligram milligrams milligramm milligrammes miligramos 毫克
    mass 1: g г gram grams gramm grammes gramos 克 グラム
    mass 1e3: kg кг kilogram kilograms kilogramm kilo kilos 公斤 千克
    mass 28.35: oz ounce ounces
    mass 453.6: lb lbs
    volume 1e-6: µl μl мкл
    volume 1e-3: ml мл milliliter milliliters millilitres 毫升
    volume 1e-2: cl
    volume 1e-1: dl
    volume 1: l л liter liters litre litres litros 升
    volume 3.785: gallon gallons gallonen 加仑
    length 1e-9: nm нм
    length 1e-6: µm μm мкм
    length 1e-3: mm мм millimeter millimeters millimetres 毫米
    length 1e-2: cm см centimeter centimeters centimetres zentimeter 厘米
    length 1: m м meter meters metre metres metern mètres metros метров метра 米 メートル
    length 1e3: km км kph kmh kilometer kilometers kilometre kilometres kilometern 公里 千米
    length 1e3: kilomètres kilómetros километров километра stundenkilometer stundenkilometern
    length 0.0254: inch inches zoll дюймов 英寸
    length 0.3048: ft foot feet fuß футов 英尺
    length 0.9144: yard yards
    length 1609: mph mile miles meile meilen миль мили 英里
    time 1e-3: ms мс milliseconds
    time 1: s sec second seconds sekunden секунд 秒
    time 60: min mins minute minutes minuten мин минут 分钟
    time 3600: h hrs hour hours stunde stunden 小时
    data 1e3: kb кб
    data 1e6: mb мб
    data 1e9: gb гб
    data 1e12: tb тб
    power 1: w вт watt watts
    power 1e3: kw квт
    power 1e6: mw мвт
    power 1e9: gw гвт
    energy 1e3: kwh
    energy 1e6: mwh
    energy 1e9: gwh
    voltage 1e-3: mv
    voltage 1: v volt volts
    voltage 1e3: kv
    frequency 1: hz гц
    frequency 1e3: khz кгц
    frequency 1e6: mhz мгц
    frequency 1e9: ghz ггц
    amount 1e-6: µmol μmol
    amount 1e-3: mmol ммоль
    amount 1: mol моль
    share 1e-2: % percent prozent
    share 1e-3: ‰
    celsius 0: °c °с ℃ 摄氏度
    fahrenheit 0: °f ℉ 华氏度
    dollar 0: $ usd dollar dollars долларов 美元 ドル
    euro 0: € eur euro euros евро 欧元 ユーロ
    pound 0: £ gbp 英镑
    yen 0: ¥ jpy cny yen yuan
    """).items()
}
AMBIGUOUS_UNITS = frozenset(["m", "s", "h", "l", "w", "v", "г", "second", "mile", "miles", "ft"])
"""These also mean other things, as in `5m`, `1990s`, `15h` and `2019 г.`, or in other languages."""

SCALES = {
    word: tuple(10.0 ** int(power) for power in powers)
    for word, powers in _spellings("""
    2: hundred hundert
    3: k thousand tausend тыс тысяч тысячи тысяча тис тисяч tis tisíc tys
    3: mila mille bin ribu ألف آلاف
    3 6: mil
    5: lakh lakhs लाख
    6: mn mln mio million millions millionen millones millón milhões milioni milionů milyon juta
    6: млн миллион миллиона миллионов мільйонів مليون ملايين מיליון triệu ล้าน
    7: crore crores करोड़
    9: bn mrd mld milliard milliards milliarde milliarden miliardi miliard bilhões milyar
    9: млрд миллиард миллиарда миллиардов мільярдів مليار מיליארד
    9 12: billion billions
    12: tn trillion billionen billones трлн
    """).items()
}
"""The factors that a word after a number can stand for. A German `Billion` is a trillion."""

NUMBER_WORDS = {
    word: float(value)
    for word, (value,) in _spellings("""
    1: one first eins erste ersten uno один одна january jan januar janvier enero января
    2: two second twice both zwei zweite zweiten beiden deux dos due dois два две двух dva dvě
    2: february feb februar février febrero февраля
    3: three third drei dritte dritten trois tres tre três три трех tři march märz mars marzo марта
    4: four fourth vier vierten quatre cuatro quattro четыре четырех čtyři april avril abril апреля
    5: five fifth fünf fünften cinq cinco cinque пять пяти pět may mai mayo мая
    6: six sixth sechs seis шесть шести šest june juni juin junio июня
    7: seven seventh sieben sept siete sette sete семь семи sedm july juli juillet julio июля
    8: eight eighth acht huit ocho otto oito восемь восьми osm august aug août agosto августа
    9: nine ninth neun neuf nueve nove девять девяти devět september septembre septiembre сентября
    10: ten tenth decade zehn dix diez dieci десять десяти deset october oct oktober octobre октября
    11: eleven elf onze одиннадцать november nov novembre noviembre ноября
    12: twelve dozen noon zwölf douze doce двенадцать december dec dezember décembre декабря
    15: fifteen fünfzehn quinze quince пятнадцать
    20: twenty zwanzig vingt veinte двадцать
    30: thirty half dreißig halb trente treinta тридцать 半
    100: hundred hundert cien сто
    1000: thousand tausend mille тысяча
    """).items()
}
"""Numbers and months in words. They can excuse a figure in the other text, but never accuse one."""

MINUS = re.compile(
    r"m[ií]nus|negati|below|unter null|moins|menos|meno\b|bajo cero|м[иі]нус|мороз|ниже нуля"
    r"|零下|负|負|マイナス|氷点下|영하|마이너스|eksi",
    re.IGNORECASE,
)
CLOCK = re.compile(
    r"\d ?[ap]\.? ?m\b|\d:\d\d|\d ?(?:h\b|h\d|uhr|uur|heure|hora|hod|час|год|点|點|时|時|시)"
    r"|o'clock",
    re.IGNORECASE,
)
"""Shows that a text tells the time, so that 3 can be 15."""
