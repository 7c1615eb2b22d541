"""Translations changed by rule from one form of address to the other."""

import re

import pytest

from fairseq_neuron_steer.files.tables import read_columns
from fairseq_neuron_steer.fitting.recipes.address import readdressed
from fairseq_neuron_steer.language.rewriting.french_conjugation import tu_form, vous_form
from tests.support import public_data


def rows(table):
    return [line.split(" | ") for line in table.strip().splitlines()]


# English, formal, informal.
BOTH_WAYS = {
    "de": rows("""
Do you read a lot? | Lesen Sie viel? | Liest du viel?
Read the letter. | Lesen Sie den Brief. | Lies den Brief.
Please sit down. | Bitte setzen Sie sich. | Bitte setze dich.
Don't worry. | Machen Sie sich keine Sorgen. | Mach dir keine Sorgen.
Help yourself. | Helfen Sie sich selbst. | Hilf dir selbst.
Trust yourself. | Vertrauen Sie sich selbst. | Vertraue dir selbst.
Can you imagine that? | Können Sie sich das vorstellen? | Kannst du dir das vorstellen?
If you need help, call us. | Wenn Sie Hilfe brauchen, rufen Sie uns an. | Wenn du Hilfe brauchst, ruf uns an.
If you pay, you get tea. | Wenn Sie zahlen, bekommen Sie Tee. | Wenn du zahlst, bekommst du Tee.
You work and sleep here. | Sie arbeiten und schlafen hier. | Du arbeitest und schläfst hier.
You can come and go. | Sie können kommen und gehen. | Du kannst kommen und gehen.
We ask you to wait. | Wir bitten Sie zu warten. | Wir bitten dich zu warten.
The children love you. | Die Kinder lieben Sie. | Die Kinder lieben dich.
She gives you her book. | Sie gibt Ihnen ihr Buch. | Sie gibt dir ihr Buch.
They know your father. | Sie kennen Ihren Vater. | Sie kennen deinen Vater.
Do you miss them? | Vermissen Sie sie? | Vermisst du sie?
I know how old you are. | Ich weiß, wie alt Sie sind. | Ich weiß, wie alt du bist.
It is hard, you know. | Es ist schwer, wissen Sie. | Es ist schwer, weißt du.
He is taller than you. | Er ist größer als Sie. | Er ist größer als du.
I am fine. And you? | Mir geht es gut. Und Sie? | Mir geht es gut. Und du?
Lord, hold me. | Herr, halten Sie mich. | Herr, halte mich.
You know that I like you. | Sie wissen, dass ich Sie mag. | Du weißt, dass ich dich mag.
That is all that you said. | Das ist alles, was Sie gesagt haben. | Das ist alles, was du gesagt hast.
Take care of yourself. | Passen Sie auf sich auf. | Pass auf dich auf.
"""),
    "fr": rows("""
Can you help me? | Pouvez-vous m'aider ? | Peux-tu m'aider ?
Sit down. | Asseyez-vous. | Assieds-toi.
Don't worry. | Ne vous inquiétez pas. | Ne t'inquiète pas.
Do you remember your school? | Vous souvenez-vous de votre école ? | Te souviens-tu de ton école ?
I love you. | Je vous aime. | Je t'aime.
I hate you. | Je vous hais. | Je te hais.
Your house is for you. | Votre maison est pour vous. | Ta maison est pour toi.
Your new car is here. | Votre nouvelle voiture est ici. | Ta nouvelle voiture est ici.
Your book and your keys are here. | Votre livre et vos clés sont ici. | Ton livre et tes clés sont ici.
You will buy it if you want. | Vous l'achèterez si vous voulez. | Tu l'achèteras si tu veux.
You have to come. | Il faut que vous veniez. | Il faut que tu viennes.
I knew that you came often. | Je savais que vous veniez souvent. | Je savais que tu venais souvent.
You eat and drink. | Vous mangez et buvez. | Tu manges et bois.
Go on, please. | Allez-y, s'il vous plaît. | Vas-y, s'il te plaît.
You have an appointment with Sanchez. | Vous avez un rendez-vous chez Sanchez. | Tu as un rendez-vous chez Sanchez.
I like the tone of your letter. | J'aime le ton de votre lettre. | J'aime le ton de ta lettre.
I come to see you. | Je viens pour vous voir. | Je viens pour te voir.
Is this pen yours? | Ce stylo est le vôtre ? | Ce stylo est le tien ?
"""),
}
# English, translation, the wanted address, and what becomes of the translation. Nothing, where no rule can be sure.
ONE_WAY = {
    "de": rows("""
You lost your key. | Du hast Ihren Schlüssel verloren. | formal | Sie haben Ihren Schlüssel verloren.
You lost your key. | Du hast Ihren Schlüssel verloren. | informal | Du hast deinen Schlüssel verloren.
Are you guys ready? | Seid ihr bereit? | formal | Sind Sie bereit?
You saw the bird. | Du sah den Vogel. | formal | Sie sahen den Vogel.
You saw the bird. | Du sah den Vogel. | informal | -
You pushed him. | Sie stürzte ihn. | informal | -
They are waiting. | Sie warten. | informal | -
Click here. It is new and has a link. | Es ist neu und hat einen Link. | formal | -
Like the tea, hate the cake. | Wie der Tee, mag nicht den Kuchen. | formal | -
Send it, would be nice. | Senden Sie es, wäre nett. | formal | Senden Sie es, wäre nett.
You never know. | Man weiß nie. | formal | -
"""),
    "fr": rows("""
You are ready. | Vous êtes prêts. | informal | Tu es prêt.
You lost your key. | Tu as perdu votre clé. | formal | Vous avez perdu votre clé.
Please enter your name. | Veuillez entrer votre nom. | informal | Merci d'entrer ton nom.
You are really nice. | Vous êtes vraiment gentils. | informal | Tu es vraiment gentil.
You are in Paris. | Vous êtes dans Paris. | informal | Tu es dans Paris.
You are all here. | Vous êtes tous ici. | informal | -
You say so. | Vous le disez. | informal | -
I hope so. | J'espère que oui. | formal | -
"""),
}


@pytest.mark.parametrize("lang", ["de", "fr"])
def test_each_form_becomes_the_other_and_stays_when_it_is_wanted(lang):
    sources, formal, informal = zip(*BOTH_WAYS[lang], strict=True)
    for is_formal, wanted in ((True, formal), (False, informal)):
        assert readdressed(sources * 2, formal + informal, is_formal, lang) == list(wanted * 2)


@pytest.mark.parametrize("lang", ["de", "fr"])
def test_mixed_lines_become_pure_and_doubtful_ones_give_nothing(lang):
    found = [readdressed([source], [text], to == "formal", lang)[0] or "-" for source, text, to, _ in ONE_WAY[lang]]
    assert found == [wanted for *_, wanted in ONE_WAY[lang]]


def test_french_verbs_go_both_ways():
    pairs = (
        "parlez:parles achetez:achètes appelez:appelles préférez:préfères envoyez:envoies finissez:finis "
        "glissez:glisses attendez:attends regardez:regardes comprenez:comprends recevez:reçois ouvrez:ouvres "
        "oubliez:oublies aimeriez:aimerais mangiez:mangeais commenciez:commençais entrez:entres verrez:verras"
    )
    for vous, tu in (pair.split(":") for pair in pairs.split()):
        assert (tu_form(vous), vous_form(tu)) == (tu, vous)


@pytest.mark.parametrize(("lang", "table"), [("de", "train.tsv"), ("fr", "french.train.tsv")])
def test_peoples_formal_translations_become_their_informal_ones(lang, table):
    columns = read_columns(public_data(f"cocoa_mt/{table}"), ["source", "formal", "informal"])
    sources, formal, informal = (column[::5] for column in columns)
    made = zip(readdressed(sources, formal, False, lang), informal, strict=True)
    same = [re.findall(r"\w+", own) == re.findall(r"\w+", human) for own, human in made if own]
    assert len(same) > 0.8 * len(sources) and sum(same) > 0.9 * len(same)
