import type { Edition } from '../iso/dialect/schema.ts'
import { type Message, panOf } from '../iso/message.ts'
import { withoutRepeat } from '../iso/mti.ts'
import { toMti1987 } from './editions.ts'
import { getAccountName, testCardsByPan } from './matching.ts'
import { isResponseCode } from './response-codes.ts'
import { type FaultName, namedFaults } from './test-data.ts'

export interface FaultOptions {
  /** The number of messages affected. With `Infinity`, the fault is active until cleared. */
  count?: number
  /** The fraction of matching messages affected, from 0 to 1. */
  rate?: number
  /** One or more request MTIs. Each also matches its repeat, and its equivalent in the other edition. */
  mti?: string | string[]
  pan?: string
  /** Posts the message to the ledger, regardless of the response. */
  applied?: boolean
  delayMs?: number
}

/** An active fault, as the library, the HTTP API and the CLI report it. */
export interface FaultView {
  fault: string
  mti: string[]
  card: string | null
  rate: number
  /** Null if the fault is active until cleared. */
  remaining: number | null
  applied: boolean
  delayMs: number | null
  description: string
}

/** The fault selected for one message. */
export interface MatchedFault {
  fault: string
  applied: boolean
  delayMs: number | undefined
}

interface ActiveFault extends MatchedFault {
  mtis: string[]
  pan: string | undefined
  rate: number
  remaining: number
}

export class InvalidFaultError extends Error {}

const maxFaultCount = 1000
const maxDelayMs = 86_400_000
const requestMtis = { 1987: ['0100', '0200'], 1993: ['1100', '1200'] }
const reversalMtis = { 1987: ['0400', '0420'], 1993: ['1400', '1420'] }
const defaultDelaysMs: Record<string, number> = { 'late-approval': 4000, delay: 1000 }

const isNamedFault = (fault: string): fault is FaultName => Object.hasOwn(namedFaults, fault)

/** The active faults. Sampling by `rate` depends only on `seed` and on the messages received so far. */
export class FaultInjector {
  #faults: ActiveFault[] = []
  #randomState: number
  readonly #edition: Edition

  /** `edition` selects how the default MTIs are reported. */
  constructor(seed: number, edition: Edition) {
    assertValid(Number.isSafeInteger(seed) && seed >= 0, 'The seed must be an integer, 0 or more.')
    this.#randomState = seed
    this.#edition = edition
  }

  add(codeOrName: string | number, options: FaultOptions): FaultView {
    const fault = parseFault(codeOrName, options, this.#edition)
    assertValid(
      this.#faults.length < maxFaultCount,
      `${maxFaultCount} faults are already active; clear them first.`,
    )
    // Faults with a count apply in insertion order, before unlimited faults, which apply newest first.
    const firstUnlimitedIndex = this.#faults.findIndex(({ remaining }) => remaining === Infinity)
    this.#faults.splice(firstUnlimitedIndex < 0 ? this.#faults.length : firstUnlimitedIndex, 0, fault)
    return toFaultView(fault)
  }

  list(): FaultView[] {
    return this.#faults.map(toFaultView)
  }

  clear(): void {
    this.#faults = []
  }

  /** A `delay` simulates the host's latency, so it combines with any other fault that matches `request`. */
  matchFault(request: Message): MatchedFault | undefined {
    const matchedFault = this.#consumeFault(request, false) ?? findTestCardFault(request)
    const delayFault = this.#consumeFault(request, true)
    return matchedFault && delayFault
      ? { ...matchedFault, delayMs: matchedFault.delayMs ?? delayFault.delayMs }
      : (matchedFault ?? delayFault)
  }

  #consumeFault({ mti, fields }: Message, isDelay: boolean): ActiveFault | undefined {
    const activeFault = this.#faults.find(
      ({ fault, mtis, pan, rate }) =>
        (fault === 'delay') === isDelay &&
        matchesMti(mtis, mti) &&
        (pan === undefined || pan === panOf(fields)) &&
        (rate === 1 || this.#nextRandom() < rate),
    )
    if (activeFault && --activeFault.remaining === 0)
      this.#faults.splice(this.#faults.indexOf(activeFault), 1)
    return activeFault
  }

  /** Mulberry32. */
  #nextRandom(): number {
    this.#randomState = (this.#randomState + 0x6d2b79f5) | 0
    let mixed = Math.imul(this.#randomState ^ (this.#randomState >>> 15), this.#randomState | 1)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61)
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
}

function matchesMti(mtis: string[], mti: string): boolean {
  const mti1987 = toMti1987(mti)
  return mtis
    .map(toMti1987)
    .some((filterMti) => filterMti === mti1987 || filterMti === withoutRepeat(mti1987))
}

function findTestCardFault({ mti, fields }: Message): MatchedFault | undefined {
  const fault = testCardsByPan.get(panOf(fields) ?? '')?.fault
  if (fault === undefined || !matchesMti(requestMtis[1987], mti)) return undefined
  return { fault, applied: false, delayMs: defaultDelaysMs[fault] }
}

function parseFault(codeOrName: string | number, options: FaultOptions, edition: Edition): ActiveFault {
  const text = String(codeOrName).trim()
  const fault = text.length === 2 ? text.toUpperCase() : text.toLowerCase().replace(/[_ ]/g, '-')
  assertValid(
    isNamedFault(fault) || isResponseCode(fault),
    `Unknown fault. Give a three-digit action code or a two-character response code, such as 05, 91, 94 or 96, or one of: ${Object.keys(namedFaults).join(', ')}.`,
  )
  const { rate = 1, count = options.rate === undefined ? 1 : Infinity, applied = false } = options
  assertValid(rate >= 0 && rate <= 1, 'The rate must be a number from 0 to 1; 0.1 is one message in ten.')
  assertValid(
    count === Infinity || (Number.isInteger(count) && count > 0),
    'The count must be an integer, 1 or more.',
  )
  const delayMs = options.delayMs ?? defaultDelaysMs[fault]
  assertValid(
    delayMs === undefined || (delayMs >= 0 && delayMs <= maxDelayMs),
    `The delay must be a number of milliseconds from 0 to ${maxDelayMs}.`,
  )
  const pan = options.pan?.replace(/[ -]/g, '')
  assertValid(
    pan === undefined || /^\d{8,19}$/.test(pan),
    'The PAN must be the full card number, 8 to 19 digits.',
  )
  const isReversalFault = fault.endsWith('-reversal')
  assertValid(
    !(applied && isReversalFault),
    `${fault} is never applied; use silence or a response code with MTI 0400 instead.`,
  )
  const mtis =
    options.mti === undefined
      ? (isReversalFault ? reversalMtis : requestMtis)[edition]
      : parseMtis(options.mti)
  const matchesEveryMti = (pattern: RegExp): boolean => mtis.every((mti) => pattern.test(toMti1987(mti)))
  assertValid(
    !isReversalFault || matchesEveryMti(/^04/),
    `${fault} applies only to reversals: 0400, 0420, 1400 or 1420.`,
  )
  assertValid(
    fault !== 'partial' || matchesEveryMti(/^0[12]0/),
    'partial applies only to 0100, 0200, 1100 or 1200.',
  )
  return { fault, mtis, pan, rate, remaining: count, applied, delayMs }
}

function parseMtis(mtiList: string | string[]): string[] {
  const mtis = String(mtiList)
    .trim()
    .split(/[\s,]+/)
  assertValid(
    mtis.every((mti) => /^\d\d[02468]\d$/.test(mti)),
    "An MTI must be a request's four digits, such as 0100, 0200, 0400, 0600, 0800, 1420 or 1804.",
  )
  return mtis
}

function assertValid(isValid: boolean, errorMessage: string): void {
  if (!isValid) throw new InvalidFaultError(errorMessage)
}

function toFaultView({ fault, mtis, pan, rate, remaining, applied, delayMs }: ActiveFault): FaultView {
  const card = pan === undefined ? null : getAccountName(pan)
  const isUnlimited = remaining === Infinity
  const mtiList = mtis.join(' or ')
  const limitedScope = remaining === 1 ? `the next ${mtiList}` : `the next ${remaining} of ${mtiList}`
  const description = [
    `${isNamedFault(fault) ? fault : `code ${fault}`} for ${isUnlimited ? `every ${mtiList}` : limitedScope}`,
    card && `on card ${card}`,
    rate < 1 && `at a rate of ${rate}`,
    delayMs !== undefined && `after ${delayMs} ms`,
    applied ? 'applied to the ledger' : !isNamedFault(fault) && 'not applied to the ledger',
    isUnlimited && 'until cleared',
  ]
  return {
    fault,
    mti: mtis,
    card,
    rate,
    remaining: isUnlimited ? null : remaining,
    applied,
    delayMs: delayMs ?? null,
    description: description.filter(Boolean).join(', '),
  }
}
