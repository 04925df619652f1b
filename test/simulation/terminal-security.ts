import type { Message } from '../../src/iso/message.ts'
import { encryptPin, hasValidMac, keys, signMessage } from '../payment-security/support.ts'
import type { SimulationEnvironment } from './environment.ts'
import { isApprovalCode } from './invariant-checker.ts'
import { isAdviceMti, type LogicalRequest } from './logical-request.ts'
import { wire } from './network.ts'

const macKey = keys['shop-mac'].hex
const staticPinKey = keys['shop-pin'].hex
const ksnField = 61
/** The first transaction of the ANSI X9.24-1 test data, whose BDK is `shop-bdk`. */
const dukpt = { ksn: 'FFFF9876543210E00001', pinKey: '042666B49184CF5C68DE9628D0397B36' }

const pinEntries = ['correct', 'correct', 'correct', 'correct', 'wrong', 'invalid'] as const

/** The acquirer's side of the listener's MACs and PIN key. Its cryptography is independent of the gateway's. */
export class TerminalSecurity {
  readonly keyNames = ['shop-mac', 'shop-pin', 'shop-bdk']
  readonly listenerSettings
  readonly #environment: SimulationEnvironment
  readonly #usesDukpt: boolean
  readonly #pinEntries = new Map<LogicalRequest, (typeof pinEntries)[number]>()

  constructor(environment: SimulationEnvironment) {
    this.#environment = environment
    this.#usesDukpt = environment.rng.nextBoolean(0.5)
    this.listenerSettings = {
      dialect: wire.dialect,
      mac: { algorithm: 'iso9797-3', key: 'shop-mac', length: 8 },
      pin: this.#usesDukpt ? { key: 'shop-bdk', format: 0, ksnField } : { key: 'shop-pin', format: 0 },
    }
  }

  /** The PIN block and KSN of `request`, if its cardholder enters a PIN. */
  buildPinFields(request: LogicalRequest) {
    const { rng } = this.#environment
    if (request.target || isAdviceMti(request.mti) || rng.nextBoolean(0.6)) return {}
    const entry = rng.pickItem(pinEntries)
    this.#pinEntries.set(request, entry)
    request.isUnsent = entry === 'invalid'
    // A PIN has at least four digits.
    const pin = { correct: '1234', wrong: '4321', invalid: '123' }[entry]
    return this.#usesDukpt
      ? { 52: encryptPin(dukpt.pinKey, pin, request.pan), [ksnField]: dukpt.ksn }
      : { 52: encryptPin(staticPinKey, pin, request.pan) }
  }

  signMessage(message: Message): Message {
    return signMessage(message, macKey)
  }

  signWithWrongKey(message: Message): Message {
    return signMessage(message, staticPinKey)
  }

  checkResponse(request: LogicalRequest, response: Message) {
    const environment = this.#environment
    const code = response.fields[39]
    if (!hasValidMac(response, macKey)) environment.reportViolation('a response has a wrong MAC', request.key)
    const entry = this.#pinEntries.get(request)
    if (entry === undefined) return
    if (entry === 'correct' ? code === '55' : isApprovalCode(code))
      environment.reportViolation(
        'a response contradicts its PIN',
        `${request.key} has a ${entry} PIN, and got ${code}`,
      )
    environment.countOutcome(`${entry} PIN got ${code}`)
  }
}
