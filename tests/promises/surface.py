"""The public surface as plain data: commands, Python names, views and the MCP server's tools."""

import asyncio
import dataclasses
import inspect
import os
import sys

import click
from mcp import Client, StdioServerParameters

import skillmill
from skillmill.cli import group


def commands(command=group, parent=None):
    context = click.Context(command, parent, command.name, **command.context_settings)
    found = {context.command_path: dict(flag for each in command.params for flag in _flags(each))}
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            found |= commands(command.get_command(context, name), context)
    return found


def _flags(parameter):
    info = parameter.to_info_dict()
    facts = {key: info.get(key) for key in ("required", "multiple", "nargs", "is_flag", "envvar")}
    facts["default"] = None if info["default"] is None else str(info["default"])
    facts["choices"] = dict.fromkeys(info["type"].get("choices", ()), True)
    return [(spelling, facts) for spelling in (*info["opts"], *info["secondary_opts"])]


def python_names():
    found = {}
    for name in skillmill.__all__:
        value = getattr(skillmill, name)
        if not (inspect.isclass(value) and issubclass(value, Exception)):
            found[name] = _parameters(value)
        if inspect.isclass(value):
            bases = (base.__name__ for base in value.__mro__ if base.__name__[0] != "_")
            found[f"{name} is a"] = dict.fromkeys(bases, True)
            found |= {f"{name}.{key}": facts for key, facts in _members(value).items()}
    return found


def _members(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    members = {field.name: {} for field in fields}
    ours = [base for base in kind.__mro__ if base.__module__.startswith("skillmill")]
    for key, member in (item for base in reversed(ours) for item in vars(base).items()):
        if not key.startswith("_"):
            members[key] = _parameters(member) if inspect.isfunction(member) else {}
    return members


def _parameters(function):
    return {
        name: {
            "position": None if each.kind == each.KEYWORD_ONLY else position,
            "required": each.default is each.empty,
            "default": None if each.default is each.empty else repr(each.default),
        }
        for position, (name, each) in enumerate(inspect.signature(function).parameters.items())
    }


def views(warehouse):
    with skillmill.open_warehouse(warehouse) as opened:
        columns = opened.arrow(
            "SELECT table_name, column_name, data_type FROM information_schema.columns"
        )
        macros = opened.arrow(
            "SELECT function_name, parameters FROM duckdb_functions() WHERE NOT internal"
        )
    found = {row["function_name"]: {"parameters": row["parameters"]} for row in macros.to_pylist()}
    for view, column, kind in zip(*columns.to_pydict().values(), strict=True):
        found.setdefault(view, {})[column] = kind
    return found


def tools(warehouse):
    async def listed():
        arguments = ["-m", "skillmill", "serve", "--warehouse", str(warehouse)]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            return (await client.list_tools()).tools

    return {
        tool.name: {
            name: {"required": name in tool.input_schema.get("required", ())}
            for name in tool.input_schema["properties"]
        }
        for tool in asyncio.run(listed())
    }


def describe(warehouse):
    return {
        "commands": commands(),
        "python": python_names(),
        "views": views(warehouse),
        "tools": tools(warehouse),
    }
