"""French words around a verb or a possessive: clitics, elision and gender."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.vocabulary import wordset
from fairseq_neuron_steer.language.detectors.french_clauses import CLITICS
from fairseq_neuron_steer.language.detectors.parses import feature, neighbour

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

SUBJECTS = wordset("je j' il elle on ils elles nous ce c' ça cela qui")
JOINING = wordset("et ou puis mais")
_WANTS_SUBJUNCTIVE = re.compile(
    r"\b(fau\w+|fall\w+|veu[xt]|voul\w+|voudr\w+|souhait\w+|aimerai\w+|préf[èé]r\w+|pour|afin|avant|bien|sans|moins"
    r"|à ce|important|essentiel|nécessaire|possible|content\w*|heureu\w+|ravi\w*|désolée?|dommage|peur|temps|attend\w*"
    r"|(pense|crois) pas)( pas| plus| vraiment)? qu"
)
_WORD = re.compile(r"(?i)\b(?:[cdjlmnst]|\w*qu)['’]|\brendez-vous\b(?!\s*compte)|\w+|[^ ]|(?<![^ ]) +")
_ASPIRATED = re.compile(
    r"h(a[iï]|all|am[abem]|an[cdgt]|ar[cdip]|as|au[st]|[aâ]te|av|éro[ns]$|eur[t]|ib|iér|ob|oc|ol|om[ae]|ont|ors|ot[t]|ou|ub|ur|it)|onz|oui"
)
_BEFORE_NOUNS = re.compile(
    r"(propre|autre|jeune|pauvre|même|très|plus|tout|\w+ième|super|ex|demi|-)"
    r"|(?P<m>meilleur|premier|dernier|nouveau|nouvel|petit|grand|bon|beau|bel|vieux|vieil|prochain|seul|cher|joli|gros|long"
    r"|mauvais|futur|principal|vrai|second)"
    r"|(?P<f>meilleure|première|dernière|nouvelle|petite|grande|bonne|belle|vieille|prochaine|seule|chère|jolie|grosse"
    r"|longue|mauvaise|future|principale|vraie|seconde)"
)
# The tagger guesses a noun's gender from its article, which "votre" hides. So frequent nouns and sure ends come first.
_FEMININE = re.compile(
    r"mère|sœur|soeur|fille|femme|tante|maman|main|maison|voix|foi|fois|loi|peau|peur|faim|soif|fin|nuit|mort|part|dent|clé"
    r"|clef|photo|radio|moto|vidéo|télé|page|plage|cage|nage|rage|couleur|douleur|valeur|faveur|fleur|chaleur|douceur|chanson"
    r"|leçon|façon|boisson|rançon|vie|ville|chambre|lettre|montre|fenêtre|carte|tête|bouche|jambe|langue|mémoire|victoire"
    r"|gloire|grammaire|paire|banque|musique|politique|boutique|place|classe|pièce|porte|table|voiture|robe|veste|chemise|pizza|série|faute"
    r"|réponse|demande|commande|liste|boîte|visite|parole|marque|remarque|tâche|recherche|retraite|fête|ligne|date|cuisine"
    r"|tribu|croix|paix|cour|mer|forêt|prison|vertu|plupart|toux|longueur|largeur|hauteur|grandeur|profondeur|rumeur|sueur"
    r"|tumeur|caméra|crème|cravate|rencontre|chaise|jupe|poche|tasse|salle|rue|route|ferme|vache|chèvre|barbe|balle|bague"
    r"|guitare|tarte|soupe|viande|pomme|lampe|plante|note|copine|nièce|grippe|fièvre|gorge|santé|\w*(gion|nion)"
    r"|(?!capitaine|domaine|moine|stade|grade|député|cimetière|magazine|patrimoine|derrière|coude|dentifrice|mille"
    r"|bastion|silence|côté|comité|traité|pâté|été|génie|parapluie|lycée|musée|trophée|squelette|portefeuille)"
    r"\w+([tsx]ion|aison|[ae]nce|té|tié|ure|ette|elle|esse|ie|ée|ière|euse|trice|enne|ille|ude|ade|ise|ine)"
)
_MASCULINE = re.compile(
    r"père|frère|livre|compte|téléphone|problème|programme|système|groupe|service|site|rêve|rôle|poste|style|monde|verre"
    r"|véhicule|domicile|code|texte|titre|genre|type|trône|prince|domaine|capitaine|magazine|stade|ventre|coude|crâne|linge|peigne|casque|disque"
    r"|costume|uniforme|commerce|diplôme|divorce|chèque|solde|risque|contrôle|cadre|signe|crime|côté|comité|lycée|musée|portefeuille|parapluie|silence|royaume|règne"
    r"|\w+(age|isme|[^e]|ège|ème|mètre|phone|scope|gramme|logue|aire|oire)"
)


def split_at_clitics(doc: Doc) -> Doc:
    """With each hyphen and pronoun a token, which spaCy's French tokeniser does only now and then."""
    from spacy.tokens import Doc

    found = list(_WORD.finditer(doc.text))
    owners = [token for token in doc for _ in token.text_with_ws]
    split = Doc(
        doc.vocab,
        words=[each[0] for each in found],
        spaces=[doc.text[each.end() : each.end() + 1] == " " for each in found],
        pos=[owners[each.start()].pos_ for each in found],
        morphs=[str(owners[each.start()].morph) for each in found],
    )
    for word in split:
        word.norm_ = word.lower_.replace("’", "'")
    return split


def clitics_before(verb: Token) -> list[Token]:
    """In their order, without those that a hyphen ties to an earlier verb."""
    before = (verb.nbor(-step) for step in range(1, verb.i + 1))
    own = itertools.takewhile(lambda word: word.norm_ in CLITICS and not is_tied(word), before)
    return list(own)[::-1]


def after_clitics(word: Token) -> Token | None:
    return next((each for each in word.doc[word.i + 1 :] if each.norm_ not in CLITICS), None)


def opens_clause(verb: Token) -> bool:
    first = next(iter(clitics_before(verb)), verb)
    return (
        not first.i
        or not first.nbor(-1).text[0].isalpha()
        or neighbour(first, -1) in (*JOINING, "alors", "donc", "plaît", "maintenant")
    )


def wants_subjunctive(subject: Token) -> bool:
    before = subject.doc[max(0, subject.i - 5) : subject.i].text.lower()
    return neighbour(subject, -1) == "que" and _WANTS_SUBJUNCTIVE.search(before) is not None


def is_tied(word: Token) -> bool:
    """Whether a hyphen joins it to the word before."""
    return word.i > 1 and neighbour(word, -1) == "-" and not word.nbor(-1).whitespace_ and not word.nbor(-2).whitespace_


def elides(word: str) -> bool:
    """Whether "te" becomes "t'" before it, and "ta" becomes "ton"."""
    return re.match("[aeiouàâéèêîôœh]|y$|yeux", word) is not None and not _ASPIRATED.match(word)


def is_feminine(possessive: Token) -> bool | None:
    """Of the noun that follows. None if nothing tells."""
    for word in possessive.doc[possessive.i + 1 :]:
        if word.lower_ == "grand" and neighbour(word, 1) == "-":
            continue
        if (adjective := _BEFORE_NOUNS.fullmatch(word.lower_)) and adjective.lastgroup:
            return adjective.lastgroup == "f"
        if adjective:
            continue
        if not word.is_alpha:
            return None
        if _FEMININE.fullmatch(word.lower_) or _MASCULINE.fullmatch(word.lower_):
            return bool(_FEMININE.fullmatch(word.lower_))
        return {"Fem": True, "Masc": False}.get(feature(word, "Gender") or "")
    return None
