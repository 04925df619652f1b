import { formatAmountField, noCurrency } from '../domain/money.ts'
import type { Operation, StoredFields, StoredResult } from '../domain/operation.ts'
import { getPathValue } from '../iso/composite/index.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import { type Fields, type Message, originalData } from '../iso/message.ts'
import { unpackFields } from '../iso/packed-fields.ts'
import { readRequestAttributes } from '../iso/request-attributes.ts'
import { getEdition } from './editions/translate.ts'

// What a row stores of its messages, and how they are rebuilt from it. No card data is stored or added.

/** The field that names an original, by edition. */
export const originalDataFields = { 1987: 90, 1993: 56 } as const

/** These fields have values of their own in the row, so `fields` has them only if a template changed them. */
export const columnFields = [4, 7, 11, 37, 49]

export function getColumnValue(operation: Operation, number: number): string | undefined {
  switch (number) {
    case 4:
      return formatAmountField(operation.amountMinor)
    case 7:
      return operation.transmissionTime
    case 11:
      return operation.stan
    case 37:
      return operation.rrn
    case 49:
      return operation.currency === noCurrency ? undefined : operation.currency
    default:
      return undefined
  }
}

export const getStoredRequestValue = (operation: Operation, path: string): string | undefined =>
  operation.fields[path] ?? getColumnValue(operation, Number(path))

export function pickFields(fields: Fields, numbers: Iterable<number>): Fields {
  const picked: Fields = {}
  for (const number of numbers) {
    const value = fields[number]
    if (value !== undefined) picked[number] = value
  }
  return picked
}

/** The values at `paths`. The content of a private field is the sender's, so a value that holds the PAN is left out. */
export function selectValuesToStore(
  dialect: Dialect,
  fields: Fields,
  paths: readonly string[],
  operation: Operation,
): StoredFields {
  const values: StoredFields = {}
  for (const path of paths) {
    const value = getPathValue(dialect, fields, path)
    if (value !== undefined && (dialect.storedFields.has(Number(path)) || !mayContainPan(value, operation)))
      values[path] = value
  }
  return values
}

const minPanLength = 12

/** In hex, a digit is 30 to 39 in ASCII, and F0 to F9 in EBCDIC. */
const hexDigitPattern = /[3F](\d)/gi

/** Whether `value` has the operation's card number, as digits or as the hex of ASCII or EBCDIC digits. */
export function mayContainPan(value: string, { bin, last4 }: Operation): boolean {
  const containsPan = (text: string): boolean =>
    text.length >= minPanLength && text.includes(last4) && new RegExp(`${bin}\\d{4,9}${last4}`).test(text)
  return (
    containsPan(value) ||
    (value.length >= 2 * minPanLength && containsPan(value.replace(hexDigitPattern, '$1')))
  )
}

export function rebuildRequest(operation: Operation): Message {
  const fields: Fields = { ...operation.fields }
  for (const number of columnFields) {
    const value = getColumnValue(operation, number)
    if (value !== undefined) fields[number] ??= value
  }
  return { mti: operation.mti, fields }
}

export function rebuildResponseFields({ responseFields, responseMti, code }: StoredResult): Fields {
  const fields: Fields = unpackFields(responseFields ?? [])
  if (responseMti !== null && code !== null) fields[39] ??= code
  return fields
}

/** The message values of a REVERSO row. The messages that are sent are in the history of `target`. */
export function describeReversalRequest(target: Operation): Pick<Operation, 'mti' | 'fields' | 'request'> {
  const fields = pickFields(target.fields, [41])
  return { mti: '0400', fields, request: readRequestAttributes('0400', fields, false) }
}

/** The original data elements (DE90, or DE56 in 1993) that name `operation` as its host received it. */
export function formatOriginalData({ mti, stan, transmissionTime, fields }: Operation): string {
  const { 11: sentStan = stan, 32: acquirerId, 33: forwarderId } = fields
  if (getEdition(mti) === 1987)
    return originalData({
      mti,
      stan: sentStan,
      transmissionTime: fields[7] ?? transmissionTime,
      acquirerId,
      forwarderId,
    })
  const acquirer = acquirerId ? String(acquirerId.length).padStart(2, '0') + acquirerId : ''
  return mti + sentStan + (fields[12] ?? '').padStart(12, '0') + acquirer
}

/** Puts `panText` in the PAN field of `maskedValues`, if they have that field. */
export const withPanText = (maskedValues: StoredFields, panText: string): StoredFields =>
  2 in maskedValues ? { ...maskedValues, 2: panText } : maskedValues

/** The numbers by which a response can be traced to a stored request. */
export function readResponseIds({ fields }: Message): { stan?: string; rrn?: string; code?: string } {
  return { stan: fields[11], rrn: fields[37], code: fields[39] }
}
