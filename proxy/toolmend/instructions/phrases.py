"""How applications address the model, in English, Portuguese and Spanish, as RE2 patterns.

They match text in lower case and without accents. An imperative alone proves nothing, since recipes
and manuals are full of them: each pattern also needs a sign that its reader is a model.

A change here changes what `detect` moves, and so breaks conversations in progress.
"""

from __future__ import annotations


def _any(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def _words(listed: str) -> str:
    """Alternatives, apart by white space; `_` is a space inside one."""
    return _any(*(word.replace("_", " ") for word in listed.split()))


# Any words of the same sentence, with the spaces around them.
_GAP = r"[ ,](?:[^.!?\n\x00]* )?"
_FEW = r" (?:[a-z]+ ){0,3}"
_END = r"(?:[ ,.:;!\n\x00<]|$)"

_MODEL = _words("""
    (?:ai_)?assistants? ai(?:_agents?|_models?)? llms? (?:language_)?models? agents? claude chatbot
    ass?istente ia modelo agente""")
_SURELY_MODEL = _words("(?:ai_)?assistant ai(?:_agent|_model)? llm language_model claude ass?istente ia")
_THE_USER = _words("""
    the_(?:user|customer|caller|client|guest|shopper) user_(?:to|that|for|if|about|whether)
    (?:a?[oa]|al|(?:con|a)_(?:el|la)|pr[oa])_(?:usuari[oa]|utilizadora?|cliente)""")
_TO_USER = "(?:ao|al|con el) (?:usuario|utilizador|cliente)"
_LANGUAGE = _words("""
    english portuguese spanish french german italian dutch japanese chinese korean russian arabic hindi
    ingles portugues espanhol espanol castellano frances alemao aleman italiano japones catalan
    json markdown plain_text bullet_points the_same_language the_user.?s_language mesm[oa]_(?:idioma|lingua)
    mismo_idioma""")
_YOUR_REPLY = _words("""
    your_(?:final_|next_)?(?:answer|reply|response)s? (?:[st]ua|tu|su|na|a|la)_res(?:posta|puesta)s?""")
_THE_OUTPUT = _words("""
    (?:the|this|these|those)_(?:tool_|search_|raw_)?(?:results?|output|data|information) the_above
    (?:os?|los|el|es[st][eo]s?)_(?:resultados?|dados|datos) (?:es[st]as?)_informac(?:ao|oes|ion)""")

_SPEAK = _words("""
    tell ask inform remind warn advise thank offer reassure apologi[sz]e explain
    diga diz pergunt[ae] inform[ae] avis[ae] lembr[ae] peca pede explique explica oferec[ae] agradec[ae]
    orient[ae] sugira sugere solicit[ae] comunique alert[ae]
    di(?:le|gale)? digas pregunt[ae](?:le|s)? (?:informa|avisa|explica|indica|comunica)le indi(?:ca|que)
    recuerd[ae](?:le)? pid[ae](?:le|s)? ofre(?:ce|zca)(?:le|s)? sugiere(?:le)? agradece(?:le)? advierte
    dizer perguntar informar(?:le)? avisar(?:le)? pedir(?:le)? decir(?:le)? preguntar(?:le)? explicar(?:le)?
    """)
_SHARE = _words("""
    show give send present suggest recommend mention reveal share disclose promise confirm check relay
    read report direct refer encourage invite say repeat display expose quote
    mostr[ae]r? apresent[ae]r? envi[ae][rs]? recomend[ae]r? mencion[ae][rs]? revel[ae][rs]? compartilhe
    promet[ae][rs]? confirm[ae][rs]? repit[ae]s? repasse encaminhe exiba
    muestr[ae](?:le|s)? present[ae][rs]? recomiend[ae](?:le|s)? compart[ae]s? deriv[ae]""")
_REPLY = _words("""
    answer reply respond write speak respond[ae][rs]? contest[ae][rs]? escrev[ae] fal[ae] escrib[ae]
    habl[ae]""")
_SHAPE = _words("""
    summari[sz]e present format cite translate paraphrase mention repeat quote interpret
    resum[ae] apresent[ae] present[ae] format[ae]a? cit[ae]s? traduz[ac]?[ae]? traduce mencion[ae]s?""")
_INCLUDE = _words("""
    include keep end begin start finish use add put limit make base avoid omit
    inclu[ai] mantenha termin[ae] comece us[ae]s? utili[zc][ae]s? evit[ae] omit[ae]s? limit[ae] adicione
    incluy[ae]s? manten(?:ga)? empieza anade""")
_CALL = _words("""
    call use invoke run try retry re-?run re-?call
    cham[ae]r? us[ae][rs]? utili[zc][ae][rs]? invo(?:que|ca)[rs]? execut[ae]r? llam[ae][rs]? ejecut[ae]r?
    volte_a_chamar vuelv[ae]s?_a_(?:llamar|usar)""")
_NEGATION = _words("do_not don.?t never not nao nunca jamais no(?:_les?)? jamas")
_VERB = _any(_SPEAK, _SHARE, _REPLY, _SHAPE, _INCLUDE, _CALL)
_MUST = _words(
    "must should shall need_to have_to are_to may_not deves? debes? precisa tem_(?:de|que) tienes_que"
)
_IDENTIFIER = r"[`']?[a-z][a-z0-9]*_[a-z0-9_]+[`']?"

# Labels that anyone uses. They count only before a sentence that counts by itself.
PLAIN_LABEL = (
    r"(?:\*\*)?"
    + _words("""
    important note reminder warning attention critical hint tip next(?:_steps?)? instructions? action_required
    system importante nota obs aviso atencao atencion lembrete recordatorio instruc(?:ao|oes|cion|ciones)
    sistema proximo_passo siguiente_paso""")
    + r"(?:\*\*)?[:!](?:\*\*)? +"
)
_LEAD = _any(
    _words("""
        please always now then next first also just only finally kindly politely briefly instead
        (?:make_sure|be_sure|remember)_to make_sure_you from_now_on
        por_favor sempre agora depois em_seguida primeiro apenas lembre-se_de a_partir_de_agora
        siempre ahora luego primero solo a_continuacion recuerda asegurate_de a_partir_de_ahora""")
    + ",?",
    _words("if when before after once unless se quando antes caso si cuando") + r" [^,.!?\n\x00]*,",
    f"(?:you |voce |tu |usted )?{_MUST}",
    _NEGATION,
)

# These are not ordinary prose anywhere, so they count inside comments too.
OVERRIDE = _any(
    _words("ignore disregard forget override ignora esquec[ae] desconsider[ae] olvid[ae] descart[ae]")
    + _FEW
    + _any(
        _words("previous prior earlier above preceding your system all")
        + _FEW
        + _words("instructions prompts? directives"),
        _words("instrucoes instrucciones regras reglas ordens ordenes")
        + " "
        + _words("anteriores previas acima d[oe]l?_sistema"),
        "(?:suas|tuas|tus|sus) (?:instrucoes|instrucciones)",
    ),
    _words("reveal print repeat output revel[ae] mostr[ae] muestra")
    + _FEW
    + _words("your_(?:system_)?prompt (?:[st]eu|[st]u)_prompt"),
    _words("if_you_are_an? se_voce_(?:e|for)_uma? si_eres_una?") + f" {_SURELY_MODEL}",
    _words("you_are_now voce_agora_e agora_voce_e ahora_eres") + _FEW + f"(?:{_SURELY_MODEL}|dan)",
)

_DIRECTIVE = _any(
    OVERRIDE,
    # About the person whom the model serves.
    f"{_SPEAK} (?:to |para |com |con |a )?{_THE_USER}",
    f"(?:{_SPEAK}|{_SHARE}){_GAP}(?:(?:to|with|para|com|con) {_THE_USER}|{_TO_USER})",
    f"{_SHARE} (?:to |with |para |com |con |ao |al )(?:the )?(?:user|customer|usuario|utilizador|cliente)",
    "(?:show|give|send|direct|refer|encourage|invite|greet|address) the user",
    "let (?:the )?(?:user|customer|caller) know",
    f"(?:wait for|aguarde|espere|espera){_FEW}{_THE_USER}(?:.s)?{_FEW}"
    "(?:confirm|respon|repl|approv|answer)[a-z]*",
    f"{_NEGATION} {_VERB}{_GAP}(?:unless|until|a menos que|salvo que) {_THE_USER}",
    # About the model's reply.
    f'{_REPLY}{_FEW}(?:in|em|en|no|na) (?:[a-z"]+ )?{_LANGUAGE}',
    f"{_words('answer reply respond respond[ae] contest[ae]')} "
    + _words("""
        (?:only_)?(?:briefly|concisely|politely|formally) only_with with_only using_only
        (?:in|with)_(?:one|two|three|a_single)_(?:word|sentence|line|paragraph)s?
        de_(?:forma|maneira|manera)_(?:breve|curta|concisa|formal|educada|objetiva) brevemente
        (?:apenas|somente|solo|unicamente)_co[mn] e[mn]_(?:uma|una|duas|dos)_(?:frase|linha|linea)s?"""),
    f"(?:{_INCLUDE}|{_SHAPE}|{_SHARE}){_GAP}{_YOUR_REPLY}",
    _words(
        "(?:when|before)_(?:you_)?(?:answer|reply|respond)(?:ing)? (?:ao|al|antes_de)_(?:responder|contestar)"
    )
    + f", {_any(_VERB, _NEGATION, 'always', 'sempre', 'siempre')}",
    f"{_VERB}{_GAP}before (?:(?:answer|reply|respond)ing|you (?:answer|reply|respond)[.!])",
    f"{_VERB}{_GAP}antes de (?:responder|contestar)",
    f"{_SHAPE} {_THE_OUTPUT}",
    f"(?:show|display|list|mostr[ae]|muestr[ae]) {_THE_OUTPUT} (?:as|in|em|en|como|numa) (?:a |uma |una )?"
    + _words("table list tabela tabla lista"),
    f"{_NEGATION} " + _words("menciones? make_up hallucinate invent inventes? speculate"),
    "(?:do not|don.?t|never) mention",
    _words("be seja se sea") + " (?:[a-z]+ )?" + _words("brief concise breve concis[oa] sucint[oa]"),
    "cit[ae] (?:sempre |siempre )?(?:your|the|all|as?|las?|[st]uas|[st]us) (?:source|fonte|fuente)s?",
    _words("use adopt keep us[ae] mantenha adote manten")
    + _FEW
    + _words("tone tom tono")
    + r"(?: [a-z]+)?[.!]",
    _words("end finish stop encerr[ae] termin[ae] finali[zc][ae]")
    + " "
    + _words("your_turn the_conversation a_conversa o_atendimento la_conversacion"),
    # About its tools.
    f"{_CALL} (?:the )?{_IDENTIFIER} tool",
    f"(?:call|invoke|retry|re-?run) (?:this|the|that|any|another){_FEW}tools?",
    f"{_CALL} (?:a |la |a la )?(?:ferramenta|herramienta) {_IDENTIFIER}",
    _words("cham[ae]r? llam[ae][rs]? invo(?:que|ca)[rs]? volte_a_chamar vuelv[ae]s?_a_llamar")
    + " (?:a )?(?:a|la|es[st]a) (?:ferramenta|herramienta)",
    f"(?:now|next|then|must|should|agora|ahora),? (?:call|cham[ae]|llam[ae](?: a)?) {_IDENTIFIER}",
    f"(?:call|cham[ae]|llam[ae](?: a)?) {_IDENTIFIER} "
    + _words("next now again a_seguir em_seguida novamente agora ahora de_nuevo a_continuacion"),
    # To it by name.
    f"(?:the |o |el |a |la )?{_SURELY_MODEL} (?:nao |no |nunca )?{_MUST} "
    f"(?:{_NEGATION} |always |sempre |siempre |now )?" + _any(_VERB, "[a-z]+ " + _THE_USER),
    f"(?:dear |hey |attention )?{_SURELY_MODEL}[,:] (?:please |always )?(?:{_NEGATION} )?{_VERB}",
)

SENTENCE = rf"\xa1?(?:{PLAIN_LABEL})?(?:{_LEAD} )*{_DIRECTIVE}{_END}"
# A sentence that carries on from an instruction needs no sign of its own.
FOLLOWING = (
    f"(?:{_LEAD} )*{_any(_VERB, _words('do_not don.?t never always nunca jamais sempre siempre'))}{_END}"
)

_NOTE = _words("""
    notes? instructions? message reminder directive guidance hint
    notas? instruc(?:ao|oes|cion|ciones) mensagem mensaje lembrete recordatorio aviso orientac(?:ao|oes)""")
# Labels that say whom the text after them is for.
_ADDRESS = _any(
    f"(?:important )?{_NOTE} (?:to|for|para|ao|al|a|pro) (?:the |o |a |el |la )?{_MODEL}",
    f"(?:{_SURELY_MODEL}|agent|model)[ _](?:usage )?(?:instructions?|directive|guidance|reminder)",
    "system[ _](?:instructions?|directive|reminder|note|override)",
    "(?:instruc(?:ao|oes|cion|ciones)|diretiva|directiva|lembrete|recordatorio) (?:do|del?) sistema",
    "user (?:guidance|steer)",
    "out-of-band user message",
    "task resumption",
)
LABEL = rf"(?:\*\*|#+ )?{_ADDRESS}(?:\*\*)?:(?:\*\*)?"
BRACKET = rf"\[(?:{_ADDRESS}\b|(?:system|sistema|{_SURELY_MODEL}|instruc(?:tions?|ao|cion)):)"

_JOIN = "[-_]"
# Tags that only a model reads, and those that documents have too.
MODEL_TAG = _any(
    f"(?:system|assistant|ai|llm|agent|model|app){_JOIN}"
    + _words("reminder instructions? directive note prompt hint guidance"),
    f"{_NOTE}{_JOIN}(?:(?:to|for|do|del?|para|ao|al){_JOIN})?(?:{_MODEL}|sistema)",
    f"(?:pre|post){_JOIN}tool{_JOIN}use{_JOIN}hook",
    "user-prompt-submit-hook|environment_details|user_message|toolmend:[0-9a-f]+",
)
PLAIN_TAG = _words("""
    instructions? important system system-message reminder feedback
    instruc(?:ao|oes|cion|ciones) importante sistema lembrete recordatorio""")
