"""By declared type: cells, and the value of each or, after `!`, the first words of its reason."""


def _all(result, *cells):
    return dict.fromkeys(cells, result)


SPELLINGS = {
    "date": {
        **_all(
            "2024-02-03", "2024-02-03", "3 Feb 2024", "2024/02/03", "Feb 3, 2024", "20240203", "03FEB2024"
        ),
        **_all("2024-02-03", "Saturday, February 3rd, 2024", "the 3rd of Feb. 2024", "2024-02-03 (Sat)"),
        **_all("2024-02-03", "2024年2月3日", "2024. 02. 03.", " 2024-2-3 "),
        **_all("2024-12-31", "31.12.2024", "12/31/2024", "12/31/2024 12:00:00 AM"),
        "1/1/2024": "2024-01-01",
        " ": None,
        "03/02/2024": "!ambiguous: its day, month and year can be read in more than one order; read it as "
        'text, with the step parse_date and its "order"',
        **_all("!the year may have only two digits", "3-Feb-24", "13/02/24"),
        **_all("!not a valid date: there is no such day", "2023-02-29", "31/04/2024", "0000-00-00"),
        **_all("!not a valid date: it lacks a day", "March 2024", "2024-03", "2024"),
        **_all("!not a valid date: the month's name is not English", "9 juillet 2021", "22 januari 2015"),
        **_all("!not a valid date", "infinity", "0044-03-15 BC", "-0044-03-15", "45000", "3-4 Feb 2024"),
        "Mon 3 Feb 2024": "!the weekday is not that of the date",
        "3 Feb 2024 10:30": "!has a time of day; use the type timestamp",
    },
    "timestamp": {
        **_all("2024-02-03T10:30:00", "2024-02-03 10:30", "Sat Feb  3 10:30:00 2024", "03FEB2024:10:30:00"),
        **_all("2024-02-03T10:30:00", "03-FEB-2024 10.30.00.000000000 AM", "2024-02-03-10.30.00.000000"),
        **_all("2024-02-03T10:30:00", "20240203103000", "2024:02:03 10:30:00", "10:30 3 Feb 2024"),
        **_all("2024-02-03T17:00:00", "Feb  3 2024 5:00PM", "3 Feb 2024 at 5 p.m.", "5 pm, Feb 3, 2024"),
        **_all("2024-02-03T00:00:00", "3 Feb 2024", "2024/02/03 12:00 am"),
        "2024-02-03 10:30:00,123": "2024-02-03T10:30:00.123000",
        "2024-03-05 08:15:20.1234567": "!has more than the six places of a second",
        **_all("!not a valid timestamp: there is no such time", "2024-02-03 24:00", "2024-02-03 13:00 pm"),
        **_all("!not a valid timestamp", "3 Feb 2024 10:00 11:00", "2024-02-03-05:00", "2024-02-03 10:305"),
        "10:30": "!has a time of day, but no date",
        "3 Feb 2024 10:30 GMT": "!has a time zone; use the type timestamptz",
    },
    "timestamptz": {
        **_all("2024-02-03T10:30:00Z", "2024-02-03 12:30:00 UTC+02:00", "3 Feb 2024 8:30 GMT-2"),
        **_all(
            "2024-02-03T10:30:00Z", "Sat Feb 03 10:30:00 UTC 2024", "Sat, 03 Feb 2024 05:30:00 -0500 (EST)"
        ),
        **_all(
            "2024-02-03T10:30:00Z", "03/Feb/2024:10:30:00 +0000", "20240203T103000Z", "2024/2/3 4 pm +5:30"
        ),
        **_all(
            "2024-02-03T10:30:00Z", "2024-02-03 10:30:00 +0000 UTC", "2024-02-03T11:30+01:00[Europe/Paris]"
        ),
        "Sat Feb 03 2024 11:30:00 GMT+0100 (Central European Standard Time)": "2024-02-03T10:30:00Z",
        **_all("!has a time zone's name", "2024-01-15 10:30:00 EST", "10:30 EST", "Feb 3 10:30:00 CET 2024"),
        "3 Feb 2024 10:30 Europe/Paris": "!has a time zone's name",
        **_all("!has no time zone", "2024-02-03 10:30", "3 Feb 2024"),
    },
}
