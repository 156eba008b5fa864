"""The English words that finding facts relies on. Other languages go by capitals and digits."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIONS = _words("no not never none neither nor cannot without")

# Words that hold a sentence together, link a subject to its fact, or are good manners.
FILLER = NEGATIONS | _words(
    """
    a about above according actually after again against all almost along already also although
    always am among an and another any anyone anything are around as at be because been before being
    below between both but by can could currently did do does doing done down during each either
    else even ever every first for from further had has have having he hence her here hers
    herself him
    himself his how however i if in indeed into is it its itself just let like many may me might
    mine more most much must my myself now of off often on once one only onto or other our ours out
    over own per quite rather really s same several shall she should since so some someone still
    such t than that the their theirs them themselves then there therefore these they this those
    though through thus to too under until up upon us very via was we well were what when where
    whether which while who whom whose why will with within would yes yet you your yours
    aren couldn d didn doesn don hasn haven isn ll m re shouldn ve wasn weren wouldn
    based became become becomes belong belongs born call called came come comes consider considered
    created employed find found get gets give given gives go goes got held hold holds include
    included includes including keep know known knows listed live lived lives living located made
    make makes mean means name named names owned owns provide put reside resides said say says see
    seems serve served serves situated take taken takes use used uses using went work worked working
    works write writes written wrote
    answer certainly check course dear describe explain glad hello help hey hi identify list look
    noted ok okay please question remember remind show sorry state sure tell thank thanks understood
    welcome
    """
)

# Parts of a name that identify nothing without the rest.
GENERIC_NAME_PARTS = _words(
    """
    avenue bank city college company corp corporation dr east great group hospital inc institute
    island islands junior kingdom lake lane las los ltd miss mount mr mrs ms national new north port
    prof republic river road saint san santa school sir south st state states street united
    university west
    """
)

# They lead up to a fact, as in "a small town called Bilbao" and "in the year 1984".
GENERIC_NOUNS = _words("town city village country place company firm year month week day hour")
NAME_PARTICLES = _words("al bin da de del della der di du el ibn la le van von")

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)

# Words with a capital that stand beside a name, and are no part of it.
BESIDE_NAMES = frozenset(MONTHS) | _words(
    """
    mr mrs ms miss mx dr prof professor doctor sir dame herr frau mme madam phd md esq
    author client customer employee member patient user account address email phone ask contact meet
    monday tuesday wednesday thursday friday saturday sunday today yesterday
    """
)
NAME_SUFFIXES = _words("jr junior sr senior ii iii")
PRONOUNS = _words("i me my he him his she her hers")
# After a name, these show that it is not the subject of its sentence.
LINKING_WORDS = _words("and as at by for from in near of on or since to until with")

# Before a code, these say that it is one person's, or that it is everybody's.
IDENTIFIER_WORDS = _words(
    """
    account badge card code email iban id licence license login mail number order passport password
    phone pin plate policy reference ssn ticket username
    """
)
SHARED_WORDS = _words("our us hotline helpline helpdesk support switchboard postal zip")

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_SMALL_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"

ORDINALS = {word: n for n, word in enumerate(_SMALL_ORDINALS.split(), 1)} | {"thirtieth": 30}
NUMBERS = {
    **{word: n for n, word in enumerate(_SMALL.split())},
    **{word: 10 * n for n, word in enumerate(_TENS.split(), 2)},
    **ORDINALS,
    **{"hundred": 100, "thousand": 10**3, "million": 10**6},
}
