"""The languages that the named backends' encoders were trained on."""

# From the model card of paraphrase-multilingual-MiniLM-L12-v2, each with its longer ISO codes.
_MINILM = frozenset(
    code
    for language in """
        ar/ara/arb bg/bul ca/cat cs/ces da/dan de/deu el/ell en/eng es/spa et/est/ekk fa/fas/pes
        fi/fin fr/fra gl/glg gu/guj he/heb hi/hin hr/hrv hu/hun hy/hye id/ind it/ita ja/jpn ka/kat
        ko/kor ku/kur/ckb/kmr lt/lit lv/lav/lvs mk/mkd mn/mon/khk mr/mar ms/msa/zsm my/mya nb/no/nob
        nl/nld pl/pol pt/por ro/ron ru/rus sk/slk sl/slv sq/sqi/als sr/srp sv/swe th/tha tr/tur
        uk/ukr ur/urd vi/vie zh/zho/cmn
    """.split()  # noqa: SIM905
    for code in language.split("/")
)

TRAINED_LANGUAGES = {"fast": _MINILM, "accurate": _MINILM}
