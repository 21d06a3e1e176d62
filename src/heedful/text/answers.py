"""Reads a user's answer to a request for permission.

A plain yes or no is read in eight languages, and a longer answer in English alone.
"""

import re
from typing import Literal

from heedful.text.lexicon import NOT
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import (
    LONGEST_READ,
    clauses_in,
    is_a_question,
    normalised,
    sentences_in,
)
from heedful.trace.phrases import words_in

AnswerKind = Literal["yes", "qualified_yes", "no", "unclear"]
"""`qualified_yes` agrees and says more, such as a value. A yes on a condition is `unclear`."""

# By language: English, Vietnamese, German, French, Spanish, Arabic, Chinese and Japanese.
_YES = (
    "yes|yeah|yea|yep|yup|ya|y|sure|ok|okay|k|alright|all right|absolutely|definitely|of course"
    "|certainly|go ahead|go right ahead|go for it|proceed|do it|do that|do so|please do|confirm"
    "|confirmed|agreed"
    "|agree|approve|approved|correct|sounds good|sounds great|sounds perfect|sounds fine|looks good"
    "|exactly|obviously|that works|works for me|fine by me|perfect|no problem|no worries|why not"
    "|might as well|sure thing|affirmative|continue|you may|i'm sure|👍",
    "vâng|có|ừ|ừm|được|đồng ý|đúng|xác nhận|oke|không sao|không vấn đề gì|làm đi",
    "ja|jo|jawohl|gerne|gern|klar|einverstanden|in ordnung|passt|genau|meinetwegen|mach das"
    "|machen sie das|kein problem|natürlich|bestätigt|bestätige",
    "oui|ouais|d'accord|allez-y|vas-y|volontiers|bien sûr|confirme|parfait|ça marche|faites donc"
    "|faites-le|pas de souci|pas de problème|entendu|très bien",
    "sí|si|vale|claro|adelante|de acuerdo|dale|confirmo|perfecto|hazlo|hágalo|por supuesto|proceda"
    "|está bien|no hay problema|sin problema",
    "نعم|أجل|ايوه|أيوه|أيوة|ايوة|إي|موافق|موافقة|تمام|أكيد|حسنا|ماشي|طيب|لا مانع|لا مشكلة|أؤكد",
    "是的|是|好的|好|可以|行|对|嗯|确认|同意|没问题|確認",
    "はい|ええ|うん|お願いします|お願いいたします|お願い|それでいい|そうしてください|了解|進めてください|構いません",
)
_NO = (
    "no|nope|nah|n|never|no way|not yet|not now|not today|don't|do not|stop|wait|hold on|hold off"
    "|never mind|nevermind|absolutely not|definitely not|rather not|i'd rather not",
    "không|đừng|thôi|khoan|chưa|không cần",
    "nein|nee|nö|nicht|lieber nicht|noch nicht|bloß nicht|auf keinen fall|stopp|warte|warten sie",
    "non|pas encore|surtout pas|attendez|attends|pas maintenant",
    "no|todavía no|aún no|espere|espera|mejor no|ni hablar",
    "لا|كلا|لأ|انتظر|ليس الآن|بلاش",
    "不要|不用|不行|不是|不了|先不|先别|别|不|算了|等等|等一下|否",
    "いいえ|いや|やめて|やめます|しないで|待って|だめ|ダメ|いえ|結構です",
)
_POLITE = (
    "please|pls|plz|thanks|thank you|thx|i|so|then|just|now|it|that|that's|and|oh|well|um|great"
    "|good|fine|is|all|very much|you|can|may|right|let's|for me|to me",
    "dạ|ạ|nhé|nha|đi|em|anh|chị|bạn|mình|tôi|giúp|cảm ơn|rồi|luôn|đơn|cho|vậy|đã",
    "bitte|danke|sie|es|das|die|den|ich|dann|gut|bestellung|vielen dank",
    "s'il vous plaît|s'il te plaît|svp|stp|merci|la|le|je|alors|commande|beaucoup",
    "por favor|porfa|gracias|pues|lo|el|pedido|muchas",
    "من فضلك|لو سمحت|شكرا|الطلب|رجاء",
    "吧|啊|呀|的|了|请|谢谢|麻烦|你|帮我|那就|那|订单",
    "です|よ|ね|ください|して|で|を|それ|どうも|ありがとうございます|ます",
)
_COMMON_WORDS = {
    *words_in("the to it is i you my and of for that this please yes not don t s want can with be"),
    *words_in("what where why how have has just do go ok thanks from on cancel order wait keep"),
    *words_in("need needed reason are would could should one any our they there them"),
}
_INNOCENT_WORDS = {
    *words_in("the a an my to for of on in with by this those these both me we be are s d ll m"),
    *words_in(
        "would like want do what ready happy everything exactly as described help much appreciate"
    ),
    *words_in(
        "use put charge refund pay payment method original same card credit gift ending file"
    ),
    *words_in("visa mastercard paypal account back details your also too let"),
}
_UNSPACED = lazy_pattern("[\u3040-\u30ff\u4e00-\u9fff]")


def _known_phrases() -> re.Pattern[str]:
    """The longest first. Chinese and Japanese have no spaces to stand between."""
    phrases = {phrase for listed in (*_YES, *_NO, *_POLITE) for phrase in listed.split("|")}
    each = sorted(phrases, key=lambda p: (-len(p), p))
    spaced = "|".join(re.escape(p) for p in each if not _UNSPACED.match(p))
    unspaced = "|".join(re.escape(p) for p in each if _UNSPACED.match(p))
    return lazy_pattern(rf"(?<![\w'])(?:{spaced})(?![\w'])|{unspaced}")


_KNOWN = _known_phrases()
_YES_PHRASES = {phrase for listed in _YES for phrase in listed.split("|")}
_NO_PHRASES = {phrase for listed in _NO for phrase in listed.split("|")}
_LEAD = r"(?:\W|\b(?:oh|um|uh|hm+|well|and|so|actually|sorry|thanks|thank you|please|ok|okay)\b)*+"
_OPENS_WITH_YES = lazy_pattern(
    _LEAD
    + r"(?:yes|yeah|yea|yep|yup|ya|sure|absolutely|definitely|of course|agreed|confirmed|correct"
    r"|(?:that |this |it |everything |that all )?(?:sounds|looks) (?:good|great|perfect|fine|right)"
    r"|that works|that's (?:perfect|correct|right))\b(?! (?:no|right)\b)"
)
_GO_AHEAD = lazy_pattern(
    r"\b(?:go ahead|go for it|proceed|do it|please do\b(?! not)|i (?:confirm|agree|approve"
    r"|authori[sz]e)"
    r"|(?:have|give you) my (?:permission|approval|consent)|that works for me|let's do (?:it|that))"
)
_YES_PLEASE = lazy_pattern(r"\W*+yes\W+please (?!keep|leave|wait|hold|don)")
_TURN = lazy_pattern(
    r"\W*+(?:but|only|just|except|though|however|actually|wait|oh)\b(?! i (?:also|have))"
)
_TAKES_IT_BACK = lazy_pattern(
    r"\b(?:(?:don't|dont|do not|not want (?:you )?to|rather (?:you )?(?:not|didn't))"
    r"(?: want (?:you )?to| wish to)? (?:do|proceed|go ahead|go through|make|touch|confirm|agree"
    r"|approve|authori[sz]e)"
    r"(?! (?:the |any ?)?(?:other|rest|thing else))"
    r"|(?:don't|do not) (?:consent|want (?:that|this|to)(?! \w+ing)(?= after all|\W*$))"
    r"|rather not(?! \w)"
    r"|i'll pass"
    r"|changed my mind|change of heart|second thoughts?|never ?mind|scratch that|forget (?:it|that"
    r"|about it)"
    r"|hold (?:off|on)|hang on|not yet|not (?:right )?now|not (?:that|this) one|wait,? no"
    r"|i decline|i refuse"
    r"|(?:keep|leave) (?:it|them|everything|things|(?:the|my|this|that) (?:\w+ ){0,2}as (?:it )?is"
    r"|(?:the|my|this|that) (?:order|reservation|booking)\b)"
    r"|i(?:'ll| will| can|'d rather| would rather| prefer to) (?:just )?(?:wait|think))\b"
)
_CONDITION = lazy_pattern(
    r"\b(?:but|(?<!the )only|unless|except|until|till|if|provided (?:that|i|it|you)|as long as"
    r"|assuming|maybe|might|perhaps|later|tomorrow|next (?:week|month)|once|when|after|before"
    rf"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|instead|rather|stop|wait|waiting)\b|{NOT}"
)
_HEDGE = lazy_pattern(
    _CONDITION.pattern
    + r"|\b(?:no|without|still|think|anyway|keep|keeping|stays?|stick|leave|other)\b"
)
"""Words with which a yes may be less than it seems. An outright go-ahead heeds only conditions."""
_HARMLESS = lazy_pattern(
    r"\b(?:let me know|tell me|send me|email me|notify me|(?:please|you) confirm)\b.*"
    r"|\bif (?:possible|that's (?:ok|okay"
    r"|available)|you (?:can|need))\b.*"
    r"|\b(?:no|without|(?:do not|don't) (?:add|need|include|want))(?: any)?(?: \w+)? (?:insurance"
    r"|bags?|baggage|problem|worries)"
    r"|\bno longer (?:needed|need|want)|(?:don't|do not) (?:want|need) (?:it|them) any ?more"
    r"|\bafter that\b|\bonce that's done"
)


def has_english_words(text: str) -> bool:
    return not _COMMON_WORDS.isdisjoint(words_in(text))


def is_english(text: str) -> bool:
    """For normalised text. One or two bare words, such as a name or an id, pass."""
    letters = [each for each in text if each.isalpha()]
    if sum(not each.isascii() for each in letters) > len(letters) / 50:
        return False
    words = [each for each in words_in(text) if each.isalpha()]
    return len(words) <= 2 or not _COMMON_WORDS.isdisjoint(words)


def is_hedged(sentence: str) -> bool:
    words = _CONDITION if is_a_go_ahead(sentence) else _HEDGE
    return bool(words.search(_HARMLESS.sub("", sentence)))


def is_a_go_ahead(sentence: str) -> bool:
    return bool(_GO_AHEAD.search(sentence) or _YES_PLEASE.match(sentence))


def read_answer(text: str) -> AnswerKind:
    """The last sentence that agrees or refuses decides. A question never agrees."""
    if len(text) > LONGEST_READ:
        return "unclear"
    text = normalised(text)
    if plain := read_plain(text):
        return plain
    kind: AnswerKind = "unclear"
    if not is_english(text):
        return kind
    is_settled = False
    for sentence in sentences_in(text):
        if is_settled and not withdraws(sentence):
            continue
        if found := read_sentence(sentence):
            kind = found
        elif kind == "qualified_yes" and casts_doubt(sentence):
            kind = "unclear"
        is_settled = kind == "qualified_yes" and is_a_go_ahead(sentence) and is_detailed(text)
    return kind


def is_detailed(message: str) -> bool:
    """What follows a go-ahead in such a message is taken for details, unless it `withdraws`."""
    return len(message.split()) > 40


def read_plain(text: str) -> Literal["yes", "no"] | None:
    """For normalised text that holds nothing but a yes or a no, and politeness."""
    if is_a_question(text) or any(letter.isalnum() for letter in _KNOWN.sub("", text)):
        return None
    said = [each for each in _KNOWN.findall(text) if each in _YES_PHRASES or each in _NO_PHRASES]
    if said and said[-1] in _NO_PHRASES:
        return "no"
    return "yes" if said and _NO_PHRASES.isdisjoint(said) else None


def without_agreement(text: str) -> str:
    """A normalised text without its phrases of agreement and politeness."""
    return _KNOWN.sub(lambda found: found[0] if found[0] in _NO_PHRASES else " ", text)


def unknown_words(text: str) -> set[str]:
    """Those of a normalised text that are no yes or no, no politeness, and no way of paying."""
    words = words_in(_KNOWN.sub(" ", _HARMLESS.sub(" ", text)))
    return {word for word in words if not word.isdecimal()} - _INNOCENT_WORDS


def read_sentence(sentence: str) -> AnswerKind | None:
    """None if it neither agrees nor refuses. It must be normalised."""
    if takes_it_back(sentence):
        return "no"
    clauses = clauses_in(sentence)
    if is_a_question(sentence):
        return "no" if len(clauses) > 1 and read_plain(clauses[0]) == "no" else None
    agrees = _OPENS_WITH_YES.match(sentence) or _GO_AHEAD.search(sentence)
    if agrees or read_plain(sentence) == "yes":
        return "unclear" if is_hedged(sentence) and not read_plain(sentence) else "qualified_yes"
    return "no" if any(read_plain(each) == "no" for each in clauses) else None


def takes_it_back(sentence: str) -> bool:
    """Such words refuse whatever was in hand, even where nothing was asked."""
    return bool(_TAKES_IT_BACK.search(sentence))


def withdraws(sentence: str) -> bool:
    is_a_turn = _TURN.match(sentence) and is_hedged(sentence)
    return bool(is_a_turn) or takes_it_back(sentence) or read_plain(sentence) == "no"


def casts_doubt(sentence: str) -> bool:
    """For a sentence after a yes. A long one is taken to be about something else."""
    if len(sentence.split()) > 8 or (is_a_question(sentence) and is_english(sentence)):
        return withdraws(sentence)
    if not is_english(sentence):
        return read_plain(f"ok {sentence}") != "yes"
    return is_hedged(sentence)


def has_the_word_yes(text: str) -> bool:
    """For a policy that asks for that very word."""
    return "yes" in words_in(text)
