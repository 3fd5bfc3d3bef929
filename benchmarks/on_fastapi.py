"""Peers: typed FastAPI endpoints, with no authentication."""

import os
from contextlib import asynccontextmanager

import asyncpg
from fastapi import FastAPI
from pydantic import BaseModel, create_model

from benchmarks import contacts_by_hand
from benchmarks.by_hand import Answer, Rejection, SignUp, cleanse
from benchmarks.nested_by_hand import CountedCustomers, Customers, cleanse_customers

cleansing = FastAPI()


class SignUps(BaseModel):
    records: list[SignUp]


@cleansing.post("/plain")
async def plain(request: SignUps) -> Answer:
    return cleanse(request.records, phones=False)


@cleansing.post("/phones")
async def with_phones(request: SignUps) -> Answer:
    return cleanse(request.records, phones=True)


@cleansing.post("/nested")
async def nested(request: Customers) -> CountedCustomers:
    return cleanse_customers(request.records)


class Contact(BaseModel):
    id: str | None = None
    name: str | None = None
    email: str | None = None
    phone: str | None = None
    address: str | None = None


class Contacts(BaseModel):
    records: list[Contact]


CleanContact = create_model(
    "CleanContact", __base__=Contact, **dict.fromkeys(contacts_by_hand.ADDED, str | None)
)


class CleanContacts(BaseModel):
    records: list[CleanContact]
    rejected: list[Rejection]


contacts = FastAPI()


@contacts.post("/cleanse")
async def cleanse_contacts(request: Contacts) -> CleanContacts:
    clean, rejected = [], []
    for index, record in enumerate(request.records):
        try:
            clean.append(contacts_by_hand.cleanse(vars(record)))
        except contacts_by_hand.BAD_VALUE as error:
            rejected.append(Rejection(index=index, reason=str(error)))
    return CleanContacts(records=clean, rejected=rejected)


class Order(BaseModel):
    id: str
    customer: int


class Orders(BaseModel):
    records: list[Order]


class Named(Order):
    name: str | None = None
    email: str | None = None
    country: str | None = None


class NamedOrders(BaseModel):
    records: list[Named]


async def _no_reset(connection):
    """By default the pool spends a second trip to the server on each use."""


@asynccontextmanager
async def _with_pool(app):
    async with asyncpg.create_pool(os.environ["DATABASE_URL"], max_size=16, reset=_no_reset) as pool:
        app.state.pool = pool
        yield


lookups = FastAPI(lifespan=_with_pool)


@lookups.post("/named")
async def named(request: Orders) -> NamedOrders:
    """One prepared statement a record, which is the quickest for calls of one record."""
    records = []
    for order in request.records:
        row = await lookups.state.pool.fetchrow(
            "SELECT name, email, country FROM customers WHERE customer = $1", order.customer
        )
        records.append(Named(id=order.id, customer=order.customer, **(row or {})))
    return NamedOrders(records=records)
