import { responseMti } from './mti.ts'

/** Values by data element number, as on the wire; `b` fields are upper-case hex. */
export type Fields = Record<number, string>

export interface Message {
  mti: string
  fields: Fields
}

const fieldTemplates: object[] = []

/**
 * An object with capacity for the fields up to `lastNumber`, which is undefined until the caller sets it. V8 copies
 * an object four times as fast as it grows an empty one.
 */
export function createFields(lastNumber: number): Fields {
  fieldTemplates[lastNumber] ??= Object.assign({}, { [lastNumber]: undefined })
  return { ...fieldTemplates[lastNumber] }
}

const echoedFields1987 = [3, 4, 7, 11, 12, 13, 32, 37, 41, 42, 49, 70, 90]
// Since 1993, DE24 replaces DE70, DE56 replaces DE90, and DE13 is card data.
const echoedFields1993 = [3, 4, 7, 11, 12, 24, 32, 37, 41, 42, 49, 56]

/** The response to a request: its matching fields, never its card data, plus `fields`. */
export function replyTo(request: Message, fields: Fields): Message {
  const response = { ...fields }
  const version = request.mti[0]
  for (const number of version === '1' || version === '2' ? echoedFields1993 : echoedFields1987) {
    const value = request.fields[number]
    if (value !== undefined) response[number] ??= value
  }
  return { mti: responseMti(request.mti), fields: response }
}

let cachedTime = { second: Number.NaN, text: '' }

/** DE7: MMDDhhmmss in UTC. Thousands of messages share a second, so the last result is cached. */
export function transmissionTime(epochMs: number): string {
  const second = Math.floor(epochMs / 1000)
  if (second !== cachedTime.second) {
    cachedTime = { second, text: new Date(epochMs).toISOString().slice(5, 19).replaceAll(/\D/g, '') }
  }
  return cachedTime.text
}

/** The DE90 elements that identify the message that a reversal or a completion refers to. */
export interface OriginalData {
  mti: string
  stan: string
  transmissionTime: string
  acquirerId?: string | undefined
  forwarderId?: string | undefined
}

export function originalData(original: OriginalData): string {
  const { mti, stan, transmissionTime, acquirerId = '', forwarderId = '' } = original
  return mti + stan + transmissionTime + acquirerId.padStart(11, '0') + forwarderId.padStart(11, '0')
}

/** The two institution ids keep their 11 digits, since a leading zero may be padding or not. */
export function parseOriginalData(de90: string): Record<keyof OriginalData, string> {
  return {
    mti: de90.slice(0, 4),
    stan: de90.slice(4, 10),
    transmissionTime: de90.slice(10, 20),
    acquirerId: de90.slice(20, 31),
    forwarderId: de90.slice(31, 42),
  }
}

/** Senders fill a field that they have no value for with zeros or spaces. */
export const getNonBlankValue = (value: string | undefined): string | undefined =>
  value !== undefined && /[^0 ]/.test(value) ? value : undefined

/** Whether DE90 holds a STAN or a time. */
export const hasOriginalData = (fields: Fields): boolean =>
  getNonBlankValue(fields[90]?.slice(4, 20)) !== undefined

// Packed, track 2's start sentinel reads as B and its separator as D.
const track2 = /^[;B]?(?<pan>\d{1,19})[=D](?<expiry>\d{4})?/i
const track1 = /^%?[A-Z]?(?<pan>\d[\d ]{0,23})\^(?:[^^]*\^(?<expiry>\d{4}))?/i

function extractFromTracks(fields: Fields, part: 'pan' | 'expiry'): string | undefined {
  return fields[35]?.match(track2)?.groups?.[part] ?? fields[45]?.match(track1)?.groups?.[part]
}

/** The card number: DE2, else from track 2, else from track 1 (where it may be spaced as embossed). */
export function panOf(fields: Fields): string | undefined {
  return fields[2] || extractFromTracks(fields, 'pan')?.replaceAll(' ', '')
}

/** The card's expiry as YYMM: DE14, else from track 2, else from track 1. */
export function expiryOf(fields: Fields): string | undefined {
  return fields[14] || extractFromTracks(fields, 'expiry')
}
