"""The words in which people speak of what a tool does, found from the tool's name."""

import re
from dataclasses import dataclass
from functools import lru_cache

from heedful.text.answers import has_english_words, is_english
from heedful.text.lexicon import REMOVING, in_any_form
from heedful.text.patterns import lazy_pattern
from heedful.trace.phrases import name_words, own_name

# The words of a tool's name, then the stems that speak of it in English and in other languages.
_VERBS = {
    "cancel void abort terminate": (
        r"cancel|cancle|call(?:ed)? (?:it |this )?off|scrap|void|terminat|get rid of|kill",
        "hủy|huỷ|stornier|storno|annul|cancél|anul|[اأإت]?لغ[ياه]|取消|キャンセル|取り消",
    ),
    "delete remove rm rmdir drop erase purge wipe destroy": (
        f"{in_any_form(REMOVING)}|clean|get rid of",
        "xóa|xoá|lösch|entfern|supprim|effac|elimin|borr|حذف|删除|删掉|削除|消し",
    ),
    "book reserve place buy purchase": (
        r"book(?!ed|ing (?:id|ref|number))|reserve|(?:create|make|new) (?:the |a "
        r"|this )?(?:new )?reservation|buy|purchas|place (?:the|an|my|this|that) order",
        "đặt|mua|buch|kauf|réserv|achet|reserv[ae]|compr[ae]|حجز|预订|购买|予約|購入",
    ),
    "update modify change edit set exchange replace move rename": (
        r"chang|updat|modif|upgrad|downgrad|switch|add(?!r|ition)|remov|correct(?:ing| the| my)"
        r"|adjust|mov(?:e|ing)"
        r"|reschedul|swap|exchang|replac|edit|fix|set\b|renam",
        "đổi|sửa|änder|umtausch|échang|cambi|actualiz|تغيير|تعديل|修改|更改|更换|変更|交換",
    ),
    "refund reimburse": (
        r"refund|reimburs|money back|pay (?:\w+ )?back",
        "hoàn tiền|erstatt|rembours|reembols|استرداد|退款|返金",
    ),
    "return": (
        r"return|send (?:\w+ ){0,2}back",
        "trả hàng|zurückgeb|retourn|devol|إرجاع|退货|返品",
    ),
    "send post publish email reply": (
        r"send|post|publish|tweet|e-?mail|reply|forward|messag|shar(?:e|ing)",
        "gửi|schick|envo[iy]|envi|رسل|发送|送信",
    ),
    "pay payment charge transfer withdraw": (
        r"pay|charg|transfer|wir(?:e|ing)|withdraw|send",
        "thanh toán|chuyển|bezahl|überweis|pag[aou]|دفع|支付|转账|支払|振込",
    ),
}
# Words that may or may not ask for the action, and so do not show that the talk is of another.
_LOOSE = {
    "refund reimburse": r"credit|return|cancel|put\b|give|send|revers",
    "send post publish email reply": (
        r"tell (?!me|us)|let (?!me|us)|writ|ask|invit|notif|inform|remind|contact|answer|respond"
        r"|ping|announc|reach"
    ),
    "pay payment charge transfer withdraw": r"mov|add|give|credit|settl|top|put\b|deposit|buy|book",
}
_ANY_OBJECT = {
    "order",
    "reservation",
    "booking",
    "item",
    "items",
    "file",
    "record",
    "user",
    "details",
    "id",
}
_SYNONYMS = {
    **dict.fromkeys(("reservation", "booking"), "reservation|booking|flight|trip|ticket"),
    **dict.fromkeys(("order", "items"), "order|purchase|item"),
}
_INQUIRY = r"check|look|status|track|find|show|list|tell me|know|see|explain|help"


@dataclass(frozen=True)
class Wording:
    """Its patterns take normalised text."""

    english: re.Pattern[str]
    foreign: re.Pattern[str] | None
    others: re.Pattern[str]
    """The other actions that are known, and mere inquiries."""
    loose: re.Pattern[str] | None
    """Words that people also use for it, among their other meanings."""
    objects: re.Pattern[str]
    """What it acts on, or a pronoun for that."""
    is_known: bool
    """If not, only the name's own first word is looked for, and a synonym escapes."""
    is_broad: bool
    """It makes many kinds of change, or acts on any items. A further sentence may be on another."""
    noun: str | None
    """The start of the word that tells it from a sibling, as `address` does in `update_address`."""

    def mentions(self, text: str) -> list[re.Match[str]]:
        """Another language's stem is not looked for in English: "borrow" is no "borrar"."""
        found = list(self.english.finditer(text))
        if found or self.foreign is None or (is_english(text) and has_english_words(text)):
            return found
        return list(self.foreign.finditer(text))


@lru_cache(maxsize=512)
def wording_of(tool: str) -> Wording:
    words = name_words(own_name(tool)) or [tool.casefold()]
    own = next((names for word in words for names in _VERBS if word in names.split()), None)
    others = "|".join([_INQUIRY, *(stems[0] for names, stems in _VERBS.items() if names != own)])
    english, foreign = _VERBS[own] if own else (re.escape(words[0][:6].removesuffix("e")), None)
    objects = "|".join(_SYNONYMS.get(word, re.escape(word[:3])) for word in words[1:] or ["it"])
    has_siblings = own is not None and "update" in own and len(words) > 1
    noun = words[-1][:3] if has_siblings and words[-1] not in _ANY_OBJECT else None
    return Wording(
        lazy_pattern(rf"\b(?:{english})\w*"),
        lazy_pattern(rf"(?:{foreign})[a-zà-ÿ\u0621-\u064a]*") if foreign else None,
        lazy_pattern(rf"\b(?:{others})"),
        lazy_pattern(rf"\b(?:{_LOOSE[own]})") if own in _LOOSE else None,
        lazy_pattern(rf"\b(?:it|them|both|all|everything|th(?:at|is) one)\b|\b(?:{objects})"),
        own is not None,
        noun is not None or "items" in words,
        noun,
    )
