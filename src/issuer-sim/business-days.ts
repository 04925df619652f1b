import type { Fields, Message } from '../iso/message.ts'
import { isEdition1993 } from './editions.ts'
import type { BatchStamp, Operation } from './operation-ledger.ts'

/** A settlement request, which closes the postings that it covers. The keys are stored in the ledger file. */
export interface SettlementEntry extends BatchStamp {
  type: 'settlement'
  /** The same in each repeat of the request. */
  id: string
  currency: string
}

/** Counts, then amounts, of credits, reversed debits, debits and reversed credits. */
const totalsFields = [74, 75, 76, 77, 86, 87, 88, 89]
const dayMs = 86_400_000

/** Compares two MMDDhhmmss or MMDD values across a year's end. `halfYear` is six months in their unit. */
const isNotAfter = (a: number, b: number, halfYear: number): boolean =>
  Math.abs(a - b) > halfYear ? a > b : a <= b

const getMonthDay = (date: string): number => Number(date.slice(-4))

/** Keeps the business date, and the totals of financial postings until a settlement request covers them. */
export class BusinessDays {
  /** Added to the time, so that the UTC date is the business date. Undefined without business days. */
  #offsetMs: number | undefined
  readonly #unsettled = new Map<string, BatchStamp & { sentAt: number; currency: string; totals: number[] }>()
  readonly #settledById = new Map<string, number[]>()

  /** `cutover` is HH:MM in UTC. From 12:00 on, it starts the next date. */
  constructor(cutover: string | undefined) {
    if (cutover === undefined) return
    if (!/^([01]\d|2[0-3])(:[0-5]\d){1,2}$/.test(cutover))
      throw new Error(`cutover must be a UTC time such as 23:00: cutover=${cutover}`)
    const cutoverMs = Date.parse(`1970-01-01T${cutover}Z`)
    this.#offsetMs = (cutoverMs < dayMs / 2 ? 0 : dayMs) - cutoverMs
  }

  /** YYMMDD; undefined without business days. */
  getDate(nowMs: number): string | undefined {
    if (this.#offsetMs === undefined) return undefined
    return new Date(nowMs + this.#offsetMs).toISOString().slice(2, 10).replaceAll('-', '')
  }

  startNextDay(): void {
    this.#offsetMs = (this.#offsetMs ?? 0) + dayMs
  }

  /** The field that gives a response the current business date. */
  getDateField(mti: string, nowMs: number): Fields | undefined {
    const date = this.getDate(nowMs)
    if (date === undefined) return undefined
    return isEdition1993(mti) ? { 28: date } : { 15: date.slice(2) }
  }

  /** Adds the change of `operation` from `previousMinor`. An adjustment changes an amount, and no count. */
  recordPosting(operation: Operation, previousMinor: number, isOwnMessage: boolean, stamp: BatchStamp): void {
    const { outstandingMinor, kind, account, mti } = operation
    if (outstandingMinor === previousMinor || mti[1] !== '2') return
    const { sentAt = 0, businessDate } = stamp
    const { currency } = account
    const { totals } = this.#unsettled.getOrInsertComputed(`${currency} ${businessDate} ${sentAt}`, () => ({
      currency,
      businessDate,
      sentAt,
      totals: totalsFields.map(() => 0),
    }))
    const isIncrease = outstandingMinor > previousMinor
    const index = kind === 'refund' ? (isIncrease ? 0 : 3) : isIncrease ? 2 : 1
    const isCounted = isOwnMessage || previousMinor === 0 || outstandingMinor === 0
    totals[index] = (totals[index] ?? 0) + Number(isCounted)
    totals[index + 4] = (totals[index + 4] ?? 0) + Math.abs(outstandingMinor - previousMinor)
  }

  /** Closes the postings of messages that were sent by the request's DE7, and dated no later than its date. */
  applySettlement({ id, currency, sentAt = 0, businessDate }: SettlementEntry): number[] {
    return this.#settledById.getOrInsertComputed(id, () => {
      let sum = totalsFields.map(() => 0)
      for (const [key, group] of this.#unsettled) {
        const isSent = sentAt === 0 || group.sentAt === 0 || isNotAfter(group.sentAt, sentAt, 6e8)
        const isDated =
          !businessDate ||
          !group.businessDate ||
          isNotAfter(getMonthDay(group.businessDate), getMonthDay(businessDate), 600)
        if (group.currency !== currency || !isSent || !isDated) continue
        sum = sum.map((value, index) => value + (group.totals[index] ?? 0))
        this.#unsettled.delete(key)
      }
      return sum
    })
  }
}

/** Undefined if `request` names no currency. */
export function parseSettlementRequest({ mti, fields }: Message): SettlementEntry | undefined {
  const currency = fields[50] ?? fields[49]
  if (currency === undefined) return undefined
  const businessDate = fields[isEdition1993(mti) ? 28 : 15]
  const id = `${currency} ${fields[11]} ${fields[7] ?? fields[12]}`
  return { type: 'settlement', id, currency, sentAt: Number(fields[7]) || 0, businessDate }
}

/** Net credit count, debit count, credit amount and debit amount, from `totals` in the order of `totalsFields`. */
function toNetTotals(totals: number[]) {
  const subtractTotal = (index: number, reversalIndex: number): number =>
    (totals[index] ?? 0) - (totals[reversalIndex] ?? 0)
  return [subtractTotal(0, 3), subtractTotal(2, 1), subtractTotal(4, 7), subtractTotal(6, 5)] as const
}

/** Compares net counts and amounts, since the sender cannot know whether a request that timed out was posted. */
export function buildSettlementResult(
  { mti, fields }: Message,
  totals: number[],
): { code: string; fields: Fields } {
  const net = toNetTotals(totals)
  const netMinor = net[2] - net[3]
  const netField = (netMinor < 0 ? 'D' : 'C') + String(Math.abs(netMinor)).padStart(16, '0')
  const received = toNetTotals(totalsFields.map((number) => Number(fields[number] ?? 0)))
  const isBalanced =
    net.every((value, index) => value === received[index]) && (fields[97] ?? netField) === netField
  const result: Fields = Object.fromEntries(
    totalsFields.map((number, index) => [number, String(totals[index])]),
  )
  for (const number of [15, 28, 29, 50]) if (fields[number] !== undefined) result[number] = fields[number]
  result[97] = netField
  if (isEdition1993(mti)) return { code: isBalanced ? '500' : '501', fields: result }
  return { code: '00', fields: { ...result, 66: isBalanced ? '1' : '2' } }
}
