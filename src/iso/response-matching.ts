import type { Fields, Message } from './message.ts'
import { responseMti, withoutRepeat } from './mti.ts'

export interface MatchSettings {
  /** The fields that a response must echo, if its request has them. It includes one of `uniqueFields`. */
  matchKey: readonly number[]
  /** A response must also equal its request in each of these fields that it echoes. */
  matchFields: readonly number[]
}

const stanField = 11
const rrnField = 37

/** The fields that differ from one request to the next. */
export const uniqueFields: readonly number[] = [stanField, rrnField]

export const defaultMatchSettings: MatchSettings = { matchKey: [stanField], matchFields: [7, rrnField] }

/** A request and its response have the same index key. Unrelated messages may have it too. */
export type IndexKey = number | string

/** The STAN, unless `matchKey` omits it and the message has an RRN. */
export function getIndexKey({ fields }: Message, matchKey: readonly number[]): IndexKey {
  const rrn = matchKey.includes(stanField) ? undefined : fields[rrnField]
  return rrn === undefined ? Number(fields[stanField]) : `rrn ${rrn.trimEnd()}`
}

/** Where to look if `getIndexKey` finds nothing: a host may add an RRN to a request that has none. */
export const getFallbackIndexKey = ({ fields }: Message): IndexKey => Number(fields[stanField])

/** Compares the MTI and `matchKey`. The STAN is the key of a request with no unique field of `matchKey`. */
export function isResponseTo(
  request: Message,
  response: Message,
  matchKey = defaultMatchSettings.matchKey,
): boolean {
  let hasUniqueField = false
  for (const number of matchKey) {
    const sent = request.fields[number]
    if (sent === undefined) continue
    if (!isSameValue(sent, response.fields[number])) return false
    hasUniqueField ||= uniqueFields.includes(number)
  }
  if (!hasUniqueField && request.fields[stanField] !== response.fields[stanField]) return false
  return isResponseMtiFor(request.mti, response.mti)
}

/** Fixed-length text is returned padded with spaces. */
const isSameValue = (sent: string, echoed: string | undefined): boolean =>
  sent === echoed || sent.trimEnd() === echoed?.trimEnd()

function isResponseMtiFor(requestMti: string, mti: string): boolean {
  const [expected, received] = [responseMti(requestMti), withoutRepeat(mti)]
  if (received === expected) return true
  if (received.slice(0, 2) !== expected.slice(0, 2)) return false
  // Hosts respond to either kind of reversal with either x410 or x430.
  if (/^.4[13]/.test(received)) return received[3] === expected[3]
  // Since 1993, network management is 1804 or 1820, and its response 1814 or 1830.
  return /^[12]8[13]/.test(received)
}

/**
 * Why `response`, which passes `isResponseTo`, does not belong to `request`; undefined if it does. A STAN has six
 * digits and wraps around, so alone it could pair a late response with a newer request.
 */
export function findFieldMismatch(
  request: Message,
  response: Message,
  matchFields: readonly number[],
): string | undefined {
  const number = findDifferentField(request, response, matchFields)
  if (number === undefined) return undefined
  const keyName = request.fields[stanField] === response.fields[stanField] ? 'STAN' : 'match key'
  return `an ${response.mti} had its request's ${keyName} but another DE${number}; if the host always changes it, take ${number} out of \`matchFields\``
}

/** Why `response` does not pass `isResponseTo`, if only a field of `matchKey` is the cause. */
export function findKeyMismatch(
  request: Message,
  response: Message,
  matchKey: readonly number[],
): string | undefined {
  if (!isResponseMtiFor(request.mti, response.mti)) return undefined
  const number = matchKey.find((keyField) => {
    const sent = request.fields[keyField]
    return sent !== undefined && !isSameValue(sent, response.fields[keyField])
  })
  return number === undefined
    ? undefined
    : `an ${response.mti} did not echo its request's DE${number}; if the host never does, take ${number} out of \`matchKey\``
}

export function isMatch(
  request: Message,
  response: Message,
  { matchKey, matchFields }: MatchSettings,
): boolean {
  return (
    isResponseTo(request, response, matchKey) &&
    findDifferentField(request, response, matchFields) === undefined
  )
}

/** Whether a response to `first` that echoes `fieldNumbers` could pass for a response to `second`. */
export function areConfusable(first: Message, second: Message, fieldNumbers: readonly number[]): boolean {
  return (
    isResponseMtiFor(second.mti, responseMti(first.mti)) &&
    findDifferentField(first, second, fieldNumbers) === undefined
  )
}

/** The part of `request` that matching reads, which can be retained without its card data. */
export function selectMatchedFields(request: Message, { matchKey, matchFields }: MatchSettings): Message {
  const fields: Fields = {}
  for (const number of [stanField, ...matchKey, ...matchFields]) {
    const value = request.fields[number]
    if (value !== undefined) fields[number] = value
  }
  return { mti: request.mti, fields }
}

/** The first of `fieldNumbers` that both messages have, with different values. */
function findDifferentField(
  first: Message,
  second: Message,
  fieldNumbers: readonly number[],
): number | undefined {
  for (const number of fieldNumbers) {
    const [value, other] = [first.fields[number], second.fields[number]]
    if (value !== undefined && other !== undefined && !isSameValue(value, other)) return number
  }
  return undefined
}
