from fairseq_neuron_steer.language.detectors import english_voice
from fairseq_neuron_steer.language.detectors.attributes import family
from fairseq_neuron_steer.language.languages import Language, any_word

ENGLISH = Language(
    name="English",
    negation=any_word(
        r"not \w+n['’]t cannot never nobody nothing none neither nowhere no(?=[\s-]\w) (?:do|did|is|ca|wo)nt"
    ),
    soft_negation=any_word(r"no without hardly only nor un(?!der|til|it)\w+ i[mn]\w+ble \w+less fail\w* lack\w*"),
    telltales=any_word("the and is are were that with you it have this very"),
    number_words="zero one two three four five six seven eight nine ten eleven twelve",
    pipeline="en_core_web_md",
    detectors=family("voice", english_voice.voice),
)
