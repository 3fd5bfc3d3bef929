"""Usual given names, which tell `Priya K` from `Marsh J`. The list is the project's own, and not complete."""

import unicodedata

_NAMES = """
aaron abby abdul abigail adam aditya adrian adriana agnes ahmed aidan aisha alan albert alberto alejandra
alejandro alessandro alex alexa alexander alexandra alexandre alexis alfred alice alicia alison allison alyssa
amanda amber amelia amir amit amy ana ananya anastasia andre andrea andreas andres andrew andy angela angelica
angie anil anita anjali ann anna anne annette annie anthony antoine antonio april arjun arthur arun ashley
audrey ava barbara beatrice beatriz becky belinda ben benjamin bernard beth bethany betty beverly bianca bill
billy bob bobby bonnie brad brandon brenda brendan brett brian bridget brittany bruce bruno bryan caitlin
caleb camila camille carl carla carlos carmen carol carolina caroline carolyn carrie cassandra catherine cathy
cecilia chad charles charlie charlotte chelsea cheryl chiara chloe chris christian christina christine
christophe christopher chuck cindy claire clara claudia cody colin colleen compile connie connor courtney
craig cristina crystal cynthia daisy dan dana daniel daniela danielle danny darren dave david dawn debbie
deborah debra deepa deepak denise dennis derek diana diane diego dimitri divya dmitri dominic don donald donna
doris dorothy doug dustin dylan eddie eduardo edward eileen elaine eleanor elena elijah elisa elizabeth ella
ellen ellie emilia emily emma enrique eric erica erik erika erin esther ethan eugene eva evan evelyn fabio
fatima felipe felix fernanda fernando fiona florence frances francesca francesco francisco francois frank fred
frederick gabriel gabriela gabrielle gail gareth gary gavin gemma geoff george georgia gerald gina giovanni
giulia giuseppe glenn gloria grace greg gregory guillaume guillermo gustavo hailey hannah hans harold harry
heather hector heidi helen helena henry holly hugo ian igor imran ines ingrid irene irina isaac isabel
isabella isabelle ivan jack jackie jacob jacqueline jacques jaime jake james jamie jan jane janet janice jared
jasmine jason javier jay jean jeanne jeff jeffrey jen jenna jennifer jenny jeremy jerome jerry jess jesse
jessica jill jim jimmy joan joanna joanne joao jodie joe joel johanna john johnny jon jonathan jorge jose
joseph josh joshua joy joyce juan juanita judith judy julia julian juliana julie julien julio justin kaitlyn
kara karen karina karl karthik kate katherine kathleen kathryn kathy katie katrina kavita kayla keith ken
kenneth kerry kevin kimberly kirsten klaus krista kristen kristin kristina kurt kyle lakshmi larry lars laura
lauren laurie leah lena leo leonardo leslie liam lily linda lindsey lisa liz lois lorenzo loretta lori
lorraine louis louise luca lucas lucia lucy luis luisa luke lydia madeline madison maggie malcolm mandy manuel
marc marcelo marcia marco marcos marcus margaret maria mariana marie marilyn marina mario marion mark marta
martha martina mary mateo matt matteo matthew matthias maureen max maya meg megan meghan melanie melinda
melissa meredith mia michael michele michelle miguel mike miranda miriam mohamed mohammed molly monica monique
muhammad nadia nancy naomi natalia natalie natasha nathalie nathan nathaniel neha neil nicholas nick nicola
nicolas nicole nikhil nikki nina noah nora norma olga oliver olivia olivier omar oscar pablo paige pam pamela
paola paolo pat patricia patrick paul paula pauline pedro peggy penny pete peter phil philip philippe phillip
phoebe phyllis pierre piotr pooja priscilla priya rachel rafael rahul raj rajesh ralph ramesh ramon randy
raquel raul ravi ray raymond rebecca regina renee rhonda ricardo rich richard rick ricky rita rob robert
roberta roberto robin rodney rodrigo roger rohan rohit ron ronald rosa rosemary roy ruby ruth ryan sabrina
sally sam samantha samuel sandeep sandra sandy sanjay sara sarah scarlett sean sebastian sergei sergio seth
shane shannon sharon shaun shawn sheila shelly sherry shirley silvia simone sneha sofia sonia sophia sophie
stacey stacy stefan stefano stella stephanie stephen steve steven stuart sue sunil suresh susan susanna
suzanne sven svetlana sylvia tammy tanya tara tatiana ted teresa terri terry theo theresa tiffany tim timothy
tina toby todd tom tommy toni tony tracey tracy travis trevor tristan troy tyler ursula valentina valerie
vanessa vera veronica vicky victor victoria vijay vikram vincent virginia vivian vladimir wanda wayne wendy
whitney will william wolfgang xavier yasmin yolanda yusuf yvonne zach zachary zoe
"""
_USUAL = frozenset(_NAMES.split())


def is_usual_given_name(word: str) -> bool:
    """Ignores case and accents. Of `Jean-Luc`, the first part counts."""
    letters = unicodedata.normalize("NFKD", word.casefold().partition("-")[0])
    return "".join(each for each in letters if not unicodedata.combining(each)) in _USUAL
