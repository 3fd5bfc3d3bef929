from tidegate import CellStep, Scope


class Fahrenheit(CellStep):
    """Adds a temperature in degrees Fahrenheit."""

    keyword = "fahrenheit"

    column: str
    """A column in degrees Celsius."""
    into: str = "fahrenheit"
    """The column to set."""

    def cells(self, scope: Scope):
        celsius = scope.column(self.column, "float").option.replace('"', '""')
        return {scope.target(self.into): scope.expression(f'"{celsius}" * 9 / 5 + 32')}
