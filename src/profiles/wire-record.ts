import type { Operation, StoredFields, WireRecord } from '../domain/operation.ts'
import { listPathEntries } from '../iso/composite/read-paths.ts'
import type { Dialect } from '../iso/dialect/dialect.ts'
import { maskedValue } from '../iso/masking/mask.ts'
import type { Fields, Message } from '../iso/message.ts'
import { withoutRepeat } from '../iso/mti.ts'
import { copyString } from '../iso/packed-fields.ts'
import { getColumnValue, mayContainPan } from './stored-messages.ts'

// A record is `BITMAP|ENTRY|ENTRY…`, as in `6h3|2|22=012`. This is a stored format.
// BITMAP flags the fields whose value the row already has: base 32, with fields 2 to 6 in the first digit, lowest bit
// first. An entry is `PATH=VALUE`, or `PATH` alone for a value that must not be stored. Path 0 is the MTI.

const firstFieldNumber = 2
const bitsPerDigit = 5
const bitmapDigits = '0123456789abcdefghijklmnopqrstuv'

/** The value of field `number` that is stored outside the record. It must not change once the record is written. */
type GetRowValue = (number: number) => string | undefined

const getNoValue: GetRowValue = () => undefined

/** DE38 is excluded, because a late approval overwrites it in `fields`. */
const getRequestRowValue = (
  operation: Operation,
  storedFields: StoredFields,
  number: number,
): string | undefined =>
  number === 38 ? undefined : (storedFields[number] ?? getColumnValue(operation, number))

/** Records which fields a host's messages had, and the values of those that may be stored. */
export class WireRecorder {
  readonly #dialect: Dialect
  readonly #isMasked: (path: string) => boolean
  readonly #isStorableByNumber: readonly boolean[]

  /** `isMasked` excludes a path that `dialect` would store. */
  constructor(dialect: Dialect, isMasked: (path: string) => boolean) {
    this.#dialect = dialect
    this.#isMasked = isMasked
    this.#isStorableByNumber = dialect.nodes.map(
      (node, number) => node?.isStored === true && !this.#isMasked(String(number)),
    )
  }

  /** Omits the values that are in `storedFields`, or in the columns of `operation`. */
  recordRequest({ mti, fields }: Message, operation: Operation, storedFields: StoredFields): WireRecord {
    const record = this.#recordFields(fields, operation, (number) =>
      getRequestRowValue(operation, storedFields, number),
    )
    return mti === withoutRepeat(mti) ? record : `${record}|0=${mti}`
  }

  /** Omits the values that `response` echoes from `request`, whose record `operation` has. */
  recordResponse(response: Message, request: Message, operation: Operation): WireRecord {
    return this.#recordFields(response.fields, operation, (number) => request.fields[number])
  }

  /** A record that depends on no other value of the row, for the history. */
  recordMessage({ fields }: Message, operation: Operation): WireRecord {
    return this.#recordFields(fields, operation, getNoValue)
  }

  #recordFields(fields: Fields, operation: Operation, getRowValue: GetRowValue): WireRecord {
    let bitmap = ''
    let digit = 0
    const parts = ['']
    const { maxFieldNumber } = this.#dialect
    for (let number = firstFieldNumber; number <= maxFieldNumber; number++) {
      const value = fields[number]
      if (value === undefined) continue
      if (!this.#isStorableByNumber[number]) parts.push(this.#recordUnstoredField(number, value, operation))
      else if (value !== getRowValue(number)) parts.push(formatEntry(number, value, operation))
      else {
        const bitIndex = number - firstFieldNumber
        // Field numbers ascend, so the digits before this field's are complete.
        for (; bitmap.length < Math.floor(bitIndex / bitsPerDigit); digit = 0) bitmap += bitmapDigits[digit]
        digit |= 1 << (bitIndex % bitsPerDigit)
      }
    }
    parts[0] = digit === 0 ? bitmap : bitmap + bitmapDigits[digit]
    return parts.join('')
  }

  /** An undeclared tag might be part of a card number, so it is recorded under the number of its field. */
  #recordUnstoredField(number: number, value: string, operation: Operation): string {
    if (!this.#dialect.nodes[number]?.composite) return `|${number}`
    const entries = listPathEntries(this.#dialect, { [number]: value }).map(({ path, node, value }) => {
      if (node?.isStored && !this.#isMasked(path)) return formatEntry(path, value, operation)
      return `|${node?.key === undefined ? number : path}`
    })
    return [...new Set(entries)].join('')
  }
}

/** Most values repeat from one message to the next, so the last entry of each path is kept. */
const lastEntries = new Map<string | number, { value: string; entry: string }>()

function formatEntry(path: string | number, value: string, operation: Operation): string {
  if (mayContainPan(value, operation)) return `|${path}`
  const last = lastEntries.get(path)
  if (last?.value === value) return last.entry
  // `value` may be a slice of its message, whose card data the cache would retain.
  const copy = copyString(value)
  const entry = `|${path}=${escapeValue(copy)}`
  lastEntries.set(path, { value: copy, entry })
  return entry
}

/** Escapes the separator, and shortens padding: `%_36;` is 36 spaces. */
const escapeValue = (value: string): string =>
  value.replace(/[%|]| {5,}/g, (match) =>
    match.length > 1 ? `%_${match.length};` : encodeURIComponent(match),
  )

const unescapeValue = (text: string): string =>
  decodeURIComponent(text.replace(/%_(\d+);/g, (_, count) => ' '.repeat(Number(count))))

/** The inverse of `readWireRecord`, for `values` that are already masked. */
export const formatWireRecord = (values: Fields): WireRecord =>
  Object.entries(values)
    .map(([path, value]) => `|${path}=${escapeValue(value)}`)
    .join('')

/** Values by path. A value that was not stored is `maskedValue`. */
export function readWireRecord(record: WireRecord, getRowValue = getNoValue): Record<string, string> {
  const [bitmap = '', ...entries] = record.split('|')
  const values: Record<string, string> = {}
  for (let bitIndex = 0; bitIndex < bitmap.length * bitsPerDigit; bitIndex++) {
    const digit = bitmapDigits.indexOf(bitmap.charAt(Math.floor(bitIndex / bitsPerDigit)))
    const number = bitIndex + firstFieldNumber
    if (digit & (1 << (bitIndex % bitsPerDigit))) values[number] = getRowValue(number) ?? maskedValue
  }
  for (const entry of entries) {
    const separatorIndex = entry.indexOf('=')
    if (separatorIndex < 0) values[entry] = maskedValue
    else values[entry.slice(0, separatorIndex)] = unescapeValue(entry.slice(separatorIndex + 1))
  }
  return values
}

/** The request of the current attempt, from its `record`. */
export function readRecordedRequest(operation: Operation, record: WireRecord): Message {
  const { 0: mti = operation.mti, ...fields } = readWireRecord(record, (number) =>
    getRequestRowValue(operation, operation.fields, number),
  )
  return { mti, fields }
}
