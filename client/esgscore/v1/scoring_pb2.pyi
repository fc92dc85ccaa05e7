from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Tier(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TIER_UNSPECIFIED: _ClassVar[Tier]
    TIER_FAST: _ClassVar[Tier]
    TIER_BALANCED: _ClassVar[Tier]
    TIER_ACCURATE: _ClassVar[Tier]

class Facet(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FACET_UNSPECIFIED: _ClassVar[Facet]
    FACET_TOPIC: _ClassVar[Facet]
    FACET_SENTIMENT: _ClassVar[Facet]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_SUPPORTS: _ClassVar[Verdict]
    VERDICT_REFUTES: _ClassVar[Verdict]
    VERDICT_NOT_ENOUGH_INFO: _ClassVar[Verdict]
    VERDICT_DISPUTED: _ClassVar[Verdict]

class Stance(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STANCE_UNSPECIFIED: _ClassVar[Stance]
    STANCE_SUPPORTS: _ClassVar[Stance]
    STANCE_REFUTES: _ClassVar[Stance]
    STANCE_NOT_ENOUGH_INFO: _ClassVar[Stance]
TIER_UNSPECIFIED: Tier
TIER_FAST: Tier
TIER_BALANCED: Tier
TIER_ACCURATE: Tier
FACET_UNSPECIFIED: Facet
FACET_TOPIC: Facet
FACET_SENTIMENT: Facet
VERDICT_UNSPECIFIED: Verdict
VERDICT_SUPPORTS: Verdict
VERDICT_REFUTES: Verdict
VERDICT_NOT_ENOUGH_INFO: Verdict
VERDICT_DISPUTED: Verdict
STANCE_UNSPECIFIED: Stance
STANCE_SUPPORTS: Stance
STANCE_REFUTES: Stance
STANCE_NOT_ENOUGH_INFO: Stance

class ModelRef(_message.Message):
    __slots__ = ("id", "version")
    ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    id: str
    version: str
    def __init__(self, id: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class Span(_message.Message):
    __slots__ = ("start", "end")
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    start: int
    end: int
    def __init__(self, start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class LabelScore(_message.Message):
    __slots__ = ("label", "probability", "selected", "span")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SELECTED_FIELD_NUMBER: _ClassVar[int]
    SPAN_FIELD_NUMBER: _ClassVar[int]
    label: str
    probability: float
    selected: bool
    span: Span
    def __init__(self, label: _Optional[str] = ..., probability: _Optional[float] = ..., selected: bool = ..., span: _Optional[_Union[Span, _Mapping]] = ...) -> None: ...

class Passage(_message.Message):
    __slots__ = ("text", "document", "page", "printed_page", "headings", "context", "columns")
    class ColumnsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TEXT_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    PRINTED_PAGE_FIELD_NUMBER: _ClassVar[int]
    HEADINGS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    text: str
    document: str
    page: int
    printed_page: str
    headings: _containers.RepeatedScalarFieldContainer[str]
    context: str
    columns: _containers.ScalarMap[str, str]
    def __init__(self, text: _Optional[str] = ..., document: _Optional[str] = ..., page: _Optional[int] = ..., printed_page: _Optional[str] = ..., headings: _Optional[_Iterable[str]] = ..., context: _Optional[str] = ..., columns: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Filter(_message.Message):
    __slots__ = ("column", "values")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    column: str
    values: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, column: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ...) -> None: ...

class ScoreRelevanceRequest(_message.Message):
    __slots__ = ("themes", "passages", "top_k", "tier", "language", "corpus", "filters")
    THEMES_FIELD_NUMBER: _ClassVar[int]
    PASSAGES_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    TIER_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    CORPUS_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    themes: _containers.RepeatedScalarFieldContainer[str]
    passages: _containers.RepeatedScalarFieldContainer[str]
    top_k: int
    tier: Tier
    language: str
    corpus: str
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    def __init__(self, themes: _Optional[_Iterable[str]] = ..., passages: _Optional[_Iterable[str]] = ..., top_k: _Optional[int] = ..., tier: _Optional[_Union[Tier, str]] = ..., language: _Optional[str] = ..., corpus: _Optional[str] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ...) -> None: ...

class ScoreRelevanceResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[ThemeResult]
    def __init__(self, results: _Optional[_Iterable[_Union[ThemeResult, _Mapping]]] = ...) -> None: ...

class ThemeResult(_message.Message):
    __slots__ = ("matches", "model", "unsupported_language")
    MATCHES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    matches: _containers.RepeatedCompositeFieldContainer[Match]
    model: ModelRef
    unsupported_language: str
    def __init__(self, matches: _Optional[_Iterable[_Union[Match, _Mapping]]] = ..., model: _Optional[_Union[ModelRef, _Mapping]] = ..., unsupported_language: _Optional[str] = ...) -> None: ...

class Match(_message.Message):
    __slots__ = ("passage_index", "probability", "relevant", "span", "unsupported_language", "passage", "model")
    PASSAGE_INDEX_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    RELEVANT_FIELD_NUMBER: _ClassVar[int]
    SPAN_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    PASSAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    passage_index: int
    probability: float
    relevant: bool
    span: Span
    unsupported_language: str
    passage: Passage
    model: ModelRef
    def __init__(self, passage_index: _Optional[int] = ..., probability: _Optional[float] = ..., relevant: bool = ..., span: _Optional[_Union[Span, _Mapping]] = ..., unsupported_language: _Optional[str] = ..., passage: _Optional[_Union[Passage, _Mapping]] = ..., model: _Optional[_Union[ModelRef, _Mapping]] = ...) -> None: ...

class ClassifySentenceRequest(_message.Message):
    __slots__ = ("texts", "facets", "tier", "language")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    FACETS_FIELD_NUMBER: _ClassVar[int]
    TIER_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    facets: _containers.RepeatedScalarFieldContainer[Facet]
    tier: Tier
    language: str
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., facets: _Optional[_Iterable[_Union[Facet, str]]] = ..., tier: _Optional[_Union[Tier, str]] = ..., language: _Optional[str] = ...) -> None: ...

class ClassifySentenceResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[SentenceResult]
    def __init__(self, results: _Optional[_Iterable[_Union[SentenceResult, _Mapping]]] = ...) -> None: ...

class SentenceResult(_message.Message):
    __slots__ = ("topics", "sentiments", "topic_model", "sentiment_model", "unsupported_language")
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    SENTIMENTS_FIELD_NUMBER: _ClassVar[int]
    TOPIC_MODEL_FIELD_NUMBER: _ClassVar[int]
    SENTIMENT_MODEL_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    topics: _containers.RepeatedCompositeFieldContainer[LabelScore]
    sentiments: _containers.RepeatedCompositeFieldContainer[LabelScore]
    topic_model: ModelRef
    sentiment_model: ModelRef
    unsupported_language: str
    def __init__(self, topics: _Optional[_Iterable[_Union[LabelScore, _Mapping]]] = ..., sentiments: _Optional[_Iterable[_Union[LabelScore, _Mapping]]] = ..., topic_model: _Optional[_Union[ModelRef, _Mapping]] = ..., sentiment_model: _Optional[_Union[ModelRef, _Mapping]] = ..., unsupported_language: _Optional[str] = ...) -> None: ...

class IdentifyESGIssuesRequest(_message.Message):
    __slots__ = ("texts", "tier", "language")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    TIER_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    tier: Tier
    language: str
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., tier: _Optional[_Union[Tier, str]] = ..., language: _Optional[str] = ...) -> None: ...

class IdentifyESGIssuesResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[IssuesResult]
    def __init__(self, results: _Optional[_Iterable[_Union[IssuesResult, _Mapping]]] = ...) -> None: ...

class IssuesResult(_message.Message):
    __slots__ = ("issues", "pillars", "model", "unsupported_language")
    ISSUES_FIELD_NUMBER: _ClassVar[int]
    PILLARS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    issues: _containers.RepeatedCompositeFieldContainer[LabelScore]
    pillars: _containers.RepeatedCompositeFieldContainer[LabelScore]
    model: ModelRef
    unsupported_language: str
    def __init__(self, issues: _Optional[_Iterable[_Union[LabelScore, _Mapping]]] = ..., pillars: _Optional[_Iterable[_Union[LabelScore, _Mapping]]] = ..., model: _Optional[_Union[ModelRef, _Mapping]] = ..., unsupported_language: _Optional[str] = ...) -> None: ...

class Claim(_message.Message):
    __slots__ = ("text", "evidence")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    text: str
    evidence: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., evidence: _Optional[_Iterable[str]] = ...) -> None: ...

class CheckClaimRequest(_message.Message):
    __slots__ = ("claims", "top_k", "tier", "language", "corpus", "filters")
    CLAIMS_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    TIER_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    CORPUS_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    claims: _containers.RepeatedCompositeFieldContainer[Claim]
    top_k: int
    tier: Tier
    language: str
    corpus: str
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    def __init__(self, claims: _Optional[_Iterable[_Union[Claim, _Mapping]]] = ..., top_k: _Optional[int] = ..., tier: _Optional[_Union[Tier, str]] = ..., language: _Optional[str] = ..., corpus: _Optional[str] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ...) -> None: ...

class CheckClaimResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[ClaimResult]
    def __init__(self, results: _Optional[_Iterable[_Union[ClaimResult, _Mapping]]] = ...) -> None: ...

class ClaimResult(_message.Message):
    __slots__ = ("verdict", "evidence", "model", "unsupported_language")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    evidence: _containers.RepeatedCompositeFieldContainer[EvidenceResult]
    model: ModelRef
    unsupported_language: str
    def __init__(self, verdict: _Optional[_Union[Verdict, str]] = ..., evidence: _Optional[_Iterable[_Union[EvidenceResult, _Mapping]]] = ..., model: _Optional[_Union[ModelRef, _Mapping]] = ..., unsupported_language: _Optional[str] = ...) -> None: ...

class EvidenceResult(_message.Message):
    __slots__ = ("evidence_index", "stance", "supports_probability", "refutes_probability", "not_enough_info_probability", "span", "unsupported_language", "passage", "model")
    EVIDENCE_INDEX_FIELD_NUMBER: _ClassVar[int]
    STANCE_FIELD_NUMBER: _ClassVar[int]
    SUPPORTS_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    REFUTES_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    NOT_ENOUGH_INFO_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SPAN_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    PASSAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    evidence_index: int
    stance: Stance
    supports_probability: float
    refutes_probability: float
    not_enough_info_probability: float
    span: Span
    unsupported_language: str
    passage: Passage
    model: ModelRef
    def __init__(self, evidence_index: _Optional[int] = ..., stance: _Optional[_Union[Stance, str]] = ..., supports_probability: _Optional[float] = ..., refutes_probability: _Optional[float] = ..., not_enough_info_probability: _Optional[float] = ..., span: _Optional[_Union[Span, _Mapping]] = ..., unsupported_language: _Optional[str] = ..., passage: _Optional[_Union[Passage, _Mapping]] = ..., model: _Optional[_Union[ModelRef, _Mapping]] = ...) -> None: ...

class ProfileDocumentsRequest(_message.Message):
    __slots__ = ("documents", "company_names", "quotes", "tier", "language")
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    COMPANY_NAMES_FIELD_NUMBER: _ClassVar[int]
    QUOTES_FIELD_NUMBER: _ClassVar[int]
    TIER_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    documents: _containers.RepeatedScalarFieldContainer[str]
    company_names: _containers.RepeatedScalarFieldContainer[str]
    quotes: int
    tier: Tier
    language: str
    def __init__(self, documents: _Optional[_Iterable[str]] = ..., company_names: _Optional[_Iterable[str]] = ..., quotes: _Optional[int] = ..., tier: _Optional[_Union[Tier, str]] = ..., language: _Optional[str] = ...) -> None: ...

class ProfileDocumentsResponse(_message.Message):
    __slots__ = ("results", "overall", "models")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    OVERALL_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Profile]
    overall: Profile
    models: _containers.RepeatedCompositeFieldContainer[ModelRef]
    def __init__(self, results: _Optional[_Iterable[_Union[Profile, _Mapping]]] = ..., overall: _Optional[_Union[Profile, _Mapping]] = ..., models: _Optional[_Iterable[_Union[ModelRef, _Mapping]]] = ...) -> None: ...

class Profile(_message.Message):
    __slots__ = ("sentences", "words", "numeric_words", "unsupported_words", "topics", "no_topic_share", "sentiments", "issues", "company_share", "company_mentions")
    class UnsupportedWordsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    SENTENCES_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    NUMERIC_WORDS_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_WORDS_FIELD_NUMBER: _ClassVar[int]
    TOPICS_FIELD_NUMBER: _ClassVar[int]
    NO_TOPIC_SHARE_FIELD_NUMBER: _ClassVar[int]
    SENTIMENTS_FIELD_NUMBER: _ClassVar[int]
    ISSUES_FIELD_NUMBER: _ClassVar[int]
    COMPANY_SHARE_FIELD_NUMBER: _ClassVar[int]
    COMPANY_MENTIONS_FIELD_NUMBER: _ClassVar[int]
    sentences: int
    words: int
    numeric_words: int
    unsupported_words: _containers.ScalarMap[str, int]
    topics: _containers.RepeatedCompositeFieldContainer[LabelShare]
    no_topic_share: float
    sentiments: _containers.RepeatedCompositeFieldContainer[LabelShare]
    issues: _containers.RepeatedCompositeFieldContainer[LabelShare]
    company_share: float
    company_mentions: _containers.RepeatedCompositeFieldContainer[Span]
    def __init__(self, sentences: _Optional[int] = ..., words: _Optional[int] = ..., numeric_words: _Optional[int] = ..., unsupported_words: _Optional[_Mapping[str, int]] = ..., topics: _Optional[_Iterable[_Union[LabelShare, _Mapping]]] = ..., no_topic_share: _Optional[float] = ..., sentiments: _Optional[_Iterable[_Union[LabelShare, _Mapping]]] = ..., issues: _Optional[_Iterable[_Union[LabelShare, _Mapping]]] = ..., company_share: _Optional[float] = ..., company_mentions: _Optional[_Iterable[_Union[Span, _Mapping]]] = ...) -> None: ...

class LabelShare(_message.Message):
    __slots__ = ("label", "share", "risk_share", "opportunity_share", "adaptation_share", "mitigation_share", "company_share", "quotes")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    RISK_SHARE_FIELD_NUMBER: _ClassVar[int]
    OPPORTUNITY_SHARE_FIELD_NUMBER: _ClassVar[int]
    ADAPTATION_SHARE_FIELD_NUMBER: _ClassVar[int]
    MITIGATION_SHARE_FIELD_NUMBER: _ClassVar[int]
    COMPANY_SHARE_FIELD_NUMBER: _ClassVar[int]
    QUOTES_FIELD_NUMBER: _ClassVar[int]
    label: str
    share: float
    risk_share: float
    opportunity_share: float
    adaptation_share: float
    mitigation_share: float
    company_share: float
    quotes: _containers.RepeatedCompositeFieldContainer[Quote]
    def __init__(self, label: _Optional[str] = ..., share: _Optional[float] = ..., risk_share: _Optional[float] = ..., opportunity_share: _Optional[float] = ..., adaptation_share: _Optional[float] = ..., mitigation_share: _Optional[float] = ..., company_share: _Optional[float] = ..., quotes: _Optional[_Iterable[_Union[Quote, _Mapping]]] = ...) -> None: ...

class Quote(_message.Message):
    __slots__ = ("text", "document_index", "span", "probability", "sentiment", "names_company")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_INDEX_FIELD_NUMBER: _ClassVar[int]
    SPAN_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SENTIMENT_FIELD_NUMBER: _ClassVar[int]
    NAMES_COMPANY_FIELD_NUMBER: _ClassVar[int]
    text: str
    document_index: int
    span: Span
    probability: float
    sentiment: str
    names_company: bool
    def __init__(self, text: _Optional[str] = ..., document_index: _Optional[int] = ..., span: _Optional[_Union[Span, _Mapping]] = ..., probability: _Optional[float] = ..., sentiment: _Optional[str] = ..., names_company: bool = ...) -> None: ...

class GetInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetInfoResponse(_message.Message):
    __slots__ = ("version", "models", "limits", "device", "threads", "corpora", "students")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    CORPORA_FIELD_NUMBER: _ClassVar[int]
    STUDENTS_FIELD_NUMBER: _ClassVar[int]
    version: str
    models: _containers.RepeatedCompositeFieldContainer[ModelInfo]
    limits: Limits
    device: str
    threads: int
    corpora: _containers.RepeatedCompositeFieldContainer[CorpusInfo]
    students: _containers.RepeatedCompositeFieldContainer[ModelInfo]
    def __init__(self, version: _Optional[str] = ..., models: _Optional[_Iterable[_Union[ModelInfo, _Mapping]]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., device: _Optional[str] = ..., threads: _Optional[int] = ..., corpora: _Optional[_Iterable[_Union[CorpusInfo, _Mapping]]] = ..., students: _Optional[_Iterable[_Union[ModelInfo, _Mapping]]] = ...) -> None: ...

class CorpusInfo(_message.Message):
    __slots__ = ("name", "documents", "passages", "columns")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    PASSAGES_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    name: str
    documents: int
    passages: int
    columns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., documents: _Optional[int] = ..., passages: _Optional[int] = ..., columns: _Optional[_Iterable[str]] = ...) -> None: ...

class ModelInfo(_message.Message):
    __slots__ = ("model", "task", "labels", "languages", "window_tokens", "reads_pairs")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    WINDOW_TOKENS_FIELD_NUMBER: _ClassVar[int]
    READS_PAIRS_FIELD_NUMBER: _ClassVar[int]
    model: ModelRef
    task: str
    labels: _containers.RepeatedScalarFieldContainer[str]
    languages: _containers.RepeatedScalarFieldContainer[str]
    window_tokens: int
    reads_pairs: bool
    def __init__(self, model: _Optional[_Union[ModelRef, _Mapping]] = ..., task: _Optional[str] = ..., labels: _Optional[_Iterable[str]] = ..., languages: _Optional[_Iterable[str]] = ..., window_tokens: _Optional[int] = ..., reads_pairs: bool = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("max_texts", "max_request_bytes", "max_tokens", "max_query_characters", "max_scores")
    MAX_TEXTS_FIELD_NUMBER: _ClassVar[int]
    MAX_REQUEST_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    MAX_QUERY_CHARACTERS_FIELD_NUMBER: _ClassVar[int]
    MAX_SCORES_FIELD_NUMBER: _ClassVar[int]
    max_texts: int
    max_request_bytes: int
    max_tokens: int
    max_query_characters: int
    max_scores: int
    def __init__(self, max_texts: _Optional[int] = ..., max_request_bytes: _Optional[int] = ..., max_tokens: _Optional[int] = ..., max_query_characters: _Optional[int] = ..., max_scores: _Optional[int] = ...) -> None: ...
