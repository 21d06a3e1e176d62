"""Whether a question offers one call, and an answer agrees to it, beyond doubt.

A yes lifts a guard, so both are read by closed lists of words. All text here is normalised.
"""

import re

from heedful.text.answers import has_english_words, is_english, without_agreement
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import is_a_question, sentences_in
from heedful.text.topic import ASKS_ABOUT_IT, Topic
from heedful.trace.phrases import words_in

_ACTION = "§"
_THINGS = """
    the a an this that these those it them my your our both all for to of on in with by from as and
    above following order reservation booking flight flights trip item items file files details
    request action change changes process transaction amount total full new id number described
    listed mentioned outlined discussed specified summary exactly actions orders reservations two
    three four five upgrade class economy business basic cabin bag bags checked address
"""
_PAYMENT = """
    original same payment method card credit gift ending visa mastercard paypal account balance
    difference price reason charge charged certificate travel cards
"""
_AFTER_THE_ACTION = frozenset(
    words_in(
        f"""{_THINGS} {_PAYMENT} you now please yes no or not correct right s is ok okay pending
        entire whole permanently refund issue using use back reply respond so i can proceed"""
    )
)
# Vietnamese, German, French, Spanish and Arabic, whose order of words is not read.
_IN_A_FOREIGN_OFFER = frozenset(
    words_in(
        """bạn anh chị em cô mình có muốn đơn không ạ nhé nha xin phép được cho vậy xác nhận đồng ý
        soll sollen darf ich wir die der das den bestellung möchten wollen sie dass willst du von
        bestätigen einverstanden ordnung würde in voulez vous que j je puis la le l commande de
        confirmez peux on desea quiere el pedido confirma del te lo puedo هل تريد أن الطلب تحب تؤكد
        توافق على ok okay"""
    )
)
_UNSPACED_IN_AN_OFFER = lazy_pattern(
    "需要|可以|确认|是否|订单|请|要|我|帮|为|给|您|你|把|吗|ご注文|注文|よろしいですか|よろしいでしょうか"
    "|しましょうか|いたしますか|しますか|しても|して|いいですか|を|は"
)
_YOU_WANT = (
    r"you(?: really| still| now| also)?(?:(?: would|'d)(?: still)? like| want| wish)"
    r"(?:(?: me| us)? to)?"
)
_LEAD = (
    r"(?:(?:shall|should|may|can) (?:i|we)|would you (?:still |also )?like(?: (?:me |us )?to)?"
    rf"|(?:do |are you sure (?:that )?)?{_YOU_WANT}|want me to|would you prefer that i"
    r"|(?:are you |i'm |i am )?ready (?:for me )?to|i should"
    r"|(?:is it |are you )?(?:ok|okay|fine|alright|happy) (?:to|if i|for me to|with)"
    r"|do i have your (?:permission|approval|confirmation) to"
    r"|do you (?:agree to|authori[sz]e me to)"
    r"|(?:i|we)(?: can| could| will| would|'ll|'d|(?:'m| am| are|'re) (?:about|going) to))"
)
_CONFIRM = (
    r"(?:(?:do|can|could|would) you (?:please )?|please |kindly |^)"
    r"(?:confirm|approve|reply|respond|say|type)(?: by replying| by saying)?(?: with)?(?: yes)?"
    r"(?: or no| no)?(?: and authori[sz]e| that| if| whether| to confirm(?: that)?| to| and)?"
)
_GOES_ON = r"(?:proceed|continue|go ahead|move forward|confirm)"
_UP_TO_THE_ACTION = lazy_pattern(
    rf"(?:(?:^| )(?:{_CONFIRM}(?: {_LEAD})?|{_LEAD}|to confirm|just checking|confirmation)"
    r"|^(?:ok|okay|so|then|let's)?)"
    rf"(?: (?:now|then|also|just|please|permanently|{_GOES_ON}(?: and| to| with)?|process|submit"
    r"|make|complete|start|issue|put through|the|this|these|both|your|a|an|full|above|following"
    r"|all|two|three|four|five|order|flight|item|cabin|address|\d\w*)\b)*+$"
)
_ONLY_ASKS_FOR_A_YES = lazy_pattern(
    rf"(?:(?:so|then|and|if so) )?(?:(?:(?:{_CONFIRM} )?{_LEAD} |{_CONFIRM} |do you )?"
    rf"(?:{_GOES_ON}|agree|do (?:so|that|this|it))(?: now)?(?: with)?(?: (?:this|that|it|these"
    r"|(?:this|these|the|both|all|the above) (?:details|actions?|requests?|changes?)))?"
    rf"|{_CONFIRM}|(?:shall|should|may) i|are you sure|agreed|do i have your permission"
    r"|(?:(?:is|are|does|do) (?:that|this|everything|all of this|(?:all )?(?:these|the) details) )?"
    r"(?:(?:sounds?|looks?) )?(?:ok|okay|alright|all right|right|correct|fine|good))"
    r"(?: with you| for you| now)?(?: yes(?: or)? no)?"
)
_REQUESTS_A_YES = lazy_pattern(_CONFIRM)
_ONCE_AGREED = lazy_pattern(r"\b(?:confirm|yes\b|once\b)")
_WH_QUESTION = lazy_pattern(r"\b(?:which|what|where)\b")
_ANOTHER_OFFER = lazy_pattern(
    r"\b(?:(?:i|we)(?: can| could| will|'ll)|let me)(?![\w'])"
    r"(?! (?:then |now )?(?:know|proceed|continue|go ahead|process|refund|charge|issue|use))"
)
_ONLY_ITS_NAME = lazy_pattern(
    r" (?:polic|fee|option|rule|terms|instruction|link|form|works|steps|window|deadline|status"
    r"|details|process|number|summary|amount)"
    r"|.*\b(?:yourself|your own|later|tomorrow|next|explain\w*|unless"
    r"|if (?!you)|or (?!no\b|let me know))"
    rf"|(?: the)? {_ACTION} of"
)
_ASIDE = lazy_pattern(
    r"\([^()]{0,200}\)|(?::|, which| or let me know| due to| because| by replying| so you can) .*"
    r"| before it ships| instead(?=\W*$)|(?:,| and| with| for)(?: +\S+){0,4}"
    r" +(?:refund|money|payment|charge|returned)\w*.{0,60}$"
)
_IN_A_YES = frozenset(
    words_in(
        f"""{_THINGS} {_PAYMENT} ty cheers lovely hmm any everything is are look looks because s
        make process submit complete finalize start authorize us me"""
    )
)
_ANOTHER_ERRAND = lazy_pattern(
    rf"(?:process|complete|submit|finalize|proceed with) (?:the|my|this) order\b(?! {_ACTION})"
    rf"|\bchange (?:the|my)|{_ACTION} (?:the|my|this) (?:request|{_ACTION})"
    r"|\b(?:yeah|sure),? right\b|~~"
)
_PHRASES = lazy_pattern(
    rf"\b(?:(?:i|we)(?:'d| would)? (?:like|want|wish)(?: you)? to|i'm ready to|let's|you can)"
    rf" (?={_ACTION}|proceed|go ahead|confirm|use)"
    r"|\b(?:use|using|refund(?:ed)?(?: it| the difference)? (?:back )?to|the refund|"
    r"i confirm that|that's|i am sure"
    r"|i do(?=\W*$|[.!])|what i (?:want|need)"
    r"|that(?: would|'d) be (?:great|perfect|good|wonderful|helpful)"
    r"|i would(?=\W*$|,)"
    r"|i'm sure|i understand|(?:thanks|thank you)(?: so much| very much)?(?: for (?:your|the) "
    r"(?:help|assistance|patience))?|i (?:really )?appreciate (?:it|your help)"
    r"|you have my (?:permission|approval|consent)|as (?:soon|quickly) as possible|right away"
    r"|as (?:you|we) (?:described|outlined|listed|discussed|suggested)|on file|merci beaucoup"
    r"|let me know (?:if you need anything (?:else|more)(?: from me)?|(?:when|once) (?:it's|it is"
    r"|that's|everything is) (?:all )?(?:done|complete|processed))(?=\W*$|[.!])"
    r"|(?:i'm|i am) (?:okay|ok|fine|happy) with|(?:to|can|should) go (?:back )?to)\b"
)
_WHICH = lazy_pattern(r"which(?: one| option)?(?: would you (?:like|prefer))?\?")
_OTHER_SIGNS = lazy_pattern("[\u2300-\u27bf\U0001f000-\U0001ffff]")
_OPTION = lazy_pattern(r"\b(?:first|second|third|fourth|option|one)\b")


def offers_of_it(reply: str, topic: Topic) -> list[str]:
    """The sentences that offer the action itself. None do, if the reply asks anything else."""
    asked: list[str] = []
    stated: list[str] = []  # what a bare "Shall I go ahead?" would be about
    for sentence in sentences_in(reply):
        marked = _marked(sentence, topic)
        if _ACTION in marked and _offers(marked, topic):
            asks = is_a_question(sentence) or _REQUESTS_A_YES.search(_bare(marked))
            (asked if asks else stated).append(sentence)
        elif is_a_question(sentence):
            if not (_WHICH.fullmatch(sentence) or _asks_for_a_yes(marked, topic)):
                return []
        elif _offers_something_else(marked):
            stated.clear()
    return stated + asked


def asks_only_for_details(reply: str) -> bool:
    """A yes or a no is no answer to it, and so cannot undo an earlier yes."""
    questions = list(filter(is_a_question, sentences_in(reply)))
    return bool(questions) and all(map(_WH_QUESTION.search, questions))


def _offers(marked: str, topic: Topic) -> bool:
    before, _, after = marked.partition(_ACTION)
    if _ONLY_ITS_NAME.match(after):
        return False
    if not (is_english(marked) and has_english_words(marked)) and _has_only(
        marked, _IN_A_FOREIGN_OFFER, topic
    ):
        return True
    lead = _UP_TO_THE_ACTION.search(opening := _bare(before))
    if lead is None or ASKS_ABOUT_IT.search(opening[: lead.start()]):
        return False
    # What is to be changed cannot be listed, where a tool makes many kinds of change.
    return topic.wording.is_broad or _has_only(_ASIDE.sub("", after), _AFTER_THE_ACTION, topic)


def _offers_something_else(marked: str) -> bool:
    before, action, _ = marked.partition(_ACTION)
    is_an_offer = _ANOTHER_OFFER.search(marked) and not _ONCE_AGREED.search(marked)
    return bool(is_an_offer and (not action or ASKS_ABOUT_IT.search(before)))


def _asks_for_a_yes(marked: str, topic: Topic) -> bool:
    is_plain = _ONLY_ASKS_FOR_A_YES.fullmatch(_bare(marked))
    return _ACTION not in marked and bool(is_plain or _has_only(marked, _IN_A_FOREIGN_OFFER, topic))


def _bare(text: str) -> str:
    return " ".join(re.findall(r"\w+(?:'\w+)?", text))


def only_agrees(answer: str, reply: str, topic: Topic) -> bool:
    """It holds nothing but a yes, politeness, the action, and values that were put to the user."""
    if any(map(is_a_question, sentences_in(answer))):
        return False
    text = _marked(answer, topic)
    if not topic.wording.is_broad and _ANOTHER_ERRAND.search(text):
        return False
    text = _PHRASES.sub(" ", text).replace(_ACTION, " ")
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
