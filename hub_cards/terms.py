"""Who made each dataset, on what terms, and the licence that follows for a model or index made from it."""

from collections.abc import Iterable
from typing import NamedTuple


class Source(NamedTuple):
    """`licence` is one of the keys of `MEANINGS`."""

    credit: str
    terms: str
    licence: str


# From the strictest to the freest.
MEANINGS = {
    "non-commercial": "Some of the data is for non-commercial use only, so treat this as for non-commercial use only.",
    "see-data-terms": "Some of the data comes with no open licence, so no licence is granted here. "
    "Check the data's terms before you share this or use it commercially.",
    "mit": "MIT, as the data is.",
    "apache-2.0": "Apache-2.0, as the data is.",
}

_OURS = Source("written for tropekit, and model-labelled", "Apache-2.0", "apache-2.0")
_VUA = Source(
    "VU Amsterdam Metaphor Corpus (Steen, Dorst, Herrmann, Kaal and Krennmayr 2010), "
    "as split by Gao et al. 2018 and Leong et al. 2018 and 2020",
    "non-commercial use under the BNC Licence; a copy of its text must come with the corpus header (2541.xml); "
    "the shared tasks' material is CC BY-SA 3.0",
    "non-commercial",
)
_MOHX = Source(
    "Mohammad, Shutova and Turney 2016; subset by Shutova et al. 2016",
    "see https://saifmohammad.com/WebPages/SentimentEmotionLabeledData.html",
    "see-data-terms",
)
_TROFI = Source(
    "Birke and Sarkar 2006, on Wall Street Journal text",
    "see https://www2.cs.sfu.ca/~anoop/students/jbirke/LICENSE.html",
    "see-data-terms",
)
_NLTK = Source(
    "text from NLTK's copies of the Brown Corpus (Francis and Kučera 1964), Reuters-21578, ABC news, "
    "film reviews (Pang and Lee 2004), State of the Union addresses and web text",
    "the Brown Corpus and Reuters-21578 are for non-commercial research",
    "non-commercial",
)
_USERS = Source("supplied by whoever made this", "not stated", "see-data-terms")
SOURCES = {
    **dict.fromkeys(("english-bank", "english-pairs", "english-senses", "english-dev"), _OURS),
    **dict.fromkeys(("chinese-bank", "chinese-questions"), _OURS),
    "nltk-mix": _NLTK._replace(credit=f"unlabelled {_NLTK.credit}"),
    "nltk-mix-rated": _NLTK._replace(
        credit=f"{_NLTK.credit}; its doubtful words model-labelled for tropekit, after examples from VUA-20"
    ),
    **dict.fromkeys(("vua18", "vua20", "vua-verbs"), _VUA),
    **dict.fromkeys(("mohx", "mohx-300"), _MOHX),
    **dict.fromkeys(("trofi", "trofi-300"), _TROFI),
    "cmdag": Source("CMDAG (Shao et al. 2024)", "MIT; its passages quote lyrics, poems and prose", "mit"),
    "nlpcc2024": Source("NLPCC 2024 Shared Task 9 (Qu et al. 2024)", "none stated; cite CMDAG", "see-data-terms"),
    "distractors": Source("LaiDA's seed set, written by ChatGPT (Liu et al. 2024)", "none stated", "see-data-terms"),
    "similes": Source("Chinese simile corpus (Liu, Hu, Song, Fu, Liu and Hu 2018)", "none stated", "see-data-terms"),
    "cmre": Source("CMRE (Chen, Wu, Cheng, Han, Gong, Wang and Song 2023)", "none stated", "see-data-terms"),
}


def source(name: str) -> Source:
    """A dataset's credit and terms. Any other name is taken for a user's file."""
    return SOURCES.get(name, _USERS)


def licence(names: Iterable[str]) -> str:
    """The strictest licence among datasets. If none is named, nothing is known of the terms."""
    return min((source(name).licence for name in names), key=list(MEANINGS).index, default=_USERS.licence)
