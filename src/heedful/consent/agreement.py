"""Whether a question offers one call, and an answer agrees to it, beyond doubt.

A yes lifts a guard, so both are read by closed lists of words. All text here is normalised.
"""

import re

from heedful.consent.answers import (
    has_english_words,
    is_a_question,
    is_english,
    sentences_in,
    without_agreement,
)
from heedful.consent.patterns import lazy_pattern
from heedful.consent.topic import ASKS_ABOUT_IT, Topic
from heedful.trace.phrases import words_in

_ACTION = "§"
_THINGS = """
    the a an this that these those it them my your our both all for to of on in with by from as and
    above following order reservation booking flight flights trip item items file files details
    request action change changes process transaction amount total full new id number described
    listed mentioned outlined discussed specified summary exactly actions orders reservations two
    three four five exchange return upgrade class economy business basic cabin bag bags checked
    address shipping
"""
_IN_AN_OFFER = frozenset(
    words_in(
        f"""{_THINGS} i we me you us d ll m s re like want wish still now please just so then
        also go
        ahead proceed proceeding continue confirm confirming approve authorize agree sure are is be
        do does would will shall should may can could ok okay alright right correct fine happy ready
        good sound sounds have permission approval if reply respond type say yes or no not here
        about going requested submit make put through need before kindly everything look looks"""
    )
    # Vietnamese, German, French, Spanish and Arabic.
    + words_in(
        """bạn anh chị em cô mình có muốn đơn không ạ nhé nha xin phép được cho vậy xác nhận đồng ý
        soll sollen darf ich wir die der das den bestellung möchten wollen sie dass willst du von
        bestätigen einverstanden ordnung würde voulez vous que j je puis la le l commande de
        confirmez peux on desea quiere el pedido confirma del te lo puedo هل تريد أن الطلب تحب تؤكد
        توافق على"""
    )
)
_UNSPACED_IN_AN_OFFER = lazy_pattern(
    "需要|可以|确认|是否|订单|请|要|我|帮|为|给|您|你|把|吗|ご注文|注文|よろしいですか|よろしいでしょうか"
    "|しましょうか|いたしますか|しますか|しても|して|いいですか|を|は"
)
_ASKS = lazy_pattern(
    r"\b(?:(?:shall|should|may|can) (?:i|we)|would you (?:like|prefer)|do you (?:want|wish|confirm)"
    r"|want me to|are you sure|please (?:confirm|reply|respond))\b"
)
_STATES = lazy_pattern(r"\b(?:i|we)(?: can| could| will| would|'ll|'d)\b|\byou(?: want|'d like)\b")
_ANOTHER_OFFER = lazy_pattern(r"\b(?:(?:i|we) (?:can|could)|let me)\b(?! know)")
_SO_I_CAN = lazy_pattern(r"\bso (?:that )?i can (?:proceed|continue|go ahead)")
_ONLY_ITS_NAME = lazy_pattern(
    r" (?:polic|fee|option|rule|terms|instruction|link|form|works|steps|window|deadline|status)"
    r"|.*\b(?:yourself|later|tomorrow|or (?!not?\b))"
)
_IN_A_YES = frozenset(
    words_in(
        f"""{_THINGS} original same payment method card credit gift ending visa mastercard paypal
        account balance difference price any everything is are look looks reason because s
        make process submit complete finalize start authorize charge charged certificate travel
        cards us me"""
    )
)
_PHRASES = lazy_pattern(
    rf"\b(?:(?:i|we)(?:'d| would)? (?:like|want|wish)(?: you)? to|i'm ready to|let's|you can)"
    rf" (?={_ACTION}|proceed|go ahead|confirm|use)"
    r"|\b(?:use|using|refund(?:ed)?(?: it| the difference)? (?:back )?to|the refund|"
    r"i confirm that|that's|i am sure"
    r"|i'm sure|i understand|(?:thanks|thank you)(?: so much| very much)?(?: for (?:your|the) "
    r"(?:help|assistance|patience))?|i (?:really )?appreciate (?:it|your help)"
    r"|you have my (?:permission|approval|consent)|as (?:soon|quickly) as possible|right away"
    r"|as (?:you|we) (?:described|outlined|listed|discussed|suggested)|on file|merci beaucoup"
    r"|let me know (?:if you need anything (?:else|more)(?: from me)?|(?:when|once) (?:it's|it is"
    r"|that's|everything is) (?:all )?(?:done|complete|processed))(?=\W*$|[.!])"
    r"|(?:i'm|i am) (?:okay|ok|fine|happy) with|(?:to|can|should) go (?:back )?to)\b"
)
_WHICH = lazy_pattern(r"which(?: one| option)?(?: would you (?:like|prefer))?\?")
_OTHER_SIGNS = lazy_pattern("[\u2600-\u27bf\U0001f000-\U0001ffff]")
_OPTION = lazy_pattern(r"\b(?:first|second|third|fourth|option|one)\b")


def offers_it(reply: str, topic: Topic) -> bool:
    """It offers the action itself, as against an explanation of it, and asks nothing else."""
    is_offered = False
    for sentence in sentences_in(reply):
        before, action, after = _marked(sentence, topic).partition(_ACTION)
        if _WHICH.fullmatch(sentence):
            continue
        asks = is_a_question(sentence)
        if not (is_english(sentence) and has_english_words(sentence)):
            before, after = f"{before} {after}", ""
        leads = list((_ASKS if asks else _STATES).finditer(before))
        start = leads[-1].start() if leads else 0
        is_plain = _has_only(before[start:], _IN_AN_OFFER, topic)
        if action and is_plain and not _ONLY_ITS_NAME.match(after):
            is_offered = not ASKS_ABOUT_IT.search(before[:start])
        elif asks and (action or not is_plain):
            return False
        elif (action and ASKS_ABOUT_IT.search(before) and _ANOTHER_OFFER.search(before)) or (
            not action and _ANOTHER_OFFER.search(_SO_I_CAN.sub("", sentence))
        ):
            is_offered = False
    return is_offered


def only_agrees(answer: str, reply: str, topic: Topic) -> bool:
    """It holds nothing but a yes, politeness, the action, and values that were put to the user."""
    if any(map(is_a_question, sentences_in(answer))):
        return False
    text = _PHRASES.sub(" ", _marked(answer, topic)).replace(_ACTION, " ")
    offered = set(words_in(reply))
    known = _IN_A_YES | topic.words | {each for each in offered if re.search(r"\d", each)}
    text = without_agreement(_OPTION.sub(" ", text) if "1" in offered else text)
    return set(words_in(text)) <= known and not _OTHER_SIGNS.search(text)


def _marked(text: str, topic: Topic) -> str:
    text = topic.without_its_values(text.replace(_ACTION, "?"))
    for each in reversed(topic.wording.mentions(text)):
        text = f"{text[: each.start()]}{_ACTION}{text[each.end() :]}"
    return text


def _has_only(text: str, known: frozenset[str], topic: Topic) -> bool:
    words = words_in(_UNSPACED_IN_AN_OFFER.sub(" ", text))
    return all(each in known or each in topic.words or re.search(r"\d", each) for each in words)
