import { decodeTime, encodeTime } from 'ulid'

// One durable sequence numbers every operation and message. The STAN, the RRN and the id are all
// derived from that number, so each finds its row without an index of its own.

export const stanCycleLength = 999_999

export function formatStan(seq: number): string {
  return String(((seq - 1) % stanCycleLength) + 1).padStart(6, '0')
}

const decimalCounterCount = 100_000_000
const firstLetterCounter = Number.parseInt('A0000000', 36)
const dayMs = 86_400_000

/** `YDDD` and an eight-character counter, which continues from 99999999 to A0000000. */
export function formatRrn(seq: number, atMs: number): string {
  const year = new Date(atMs).getUTCFullYear()
  const dayOfYear = Math.floor((atMs - Date.UTC(year, 0, 1)) / dayMs) + 1
  const counter =
    seq < decimalCounterCount
      ? String(seq).padStart(8, '0')
      : (seq - decimalCounterCount + firstLetterCounter).toString(36).toUpperCase()
  return `${year % 10}${String(dayOfYear).padStart(3, '0')}${counter}`
}

export function parseRrnSeq(rrn: string): number | undefined {
  const counter = /^\d{4}(\d{8}|[A-Z][0-9A-Z]{7})$/.exec(rrn)?.[1]
  if (counter === undefined) return undefined
  return /^\d/.test(counter)
    ? Number(counter)
    : Number.parseInt(counter, 36) - firstLetterCounter + decimalCounterCount
}

const tenBitTexts = Array.from({ length: 2 ** 10 }, (_, value) => encodeTime(value, 2))

/** The lowest `bitCount` bits of `value`, a multiple of ten, in the base 32 of a ULID. */
function encodeBits(value: number, bitCount: number): string {
  let text = ''
  for (let rest = value; text.length * 5 < bitCount; rest = Math.floor(rest / 2 ** 10))
    text = tenBitTexts[rest & (2 ** 10 - 1)] + text
  return text
}

/** A ULID whose 80 free bits are the sequence number and then 30 random ones. */
export function generateId(seq: number, atMs: number, random: number): string {
  // `join` gives a flat string, for which JSON.stringify has a fast path. Concatenation does not.
  return [encodeBits(atMs, 50), encodeBits(seq, 50), encodeBits(random * 2 ** 30, 30)].join('')
}

export function parseIdSeq(id: string): number | undefined {
  if (!/^[0-7][0-9A-HJKMNP-TV-Z]{9}[0-7][0-9A-HJKMNP-TV-Z]{15}$/.test(id)) return undefined
  return decodeTime(id.slice(10) + id.slice(0, 10))
}
