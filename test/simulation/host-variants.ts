import { createLayer } from '../../src/config/profile-files.ts'
import { resolveProfile } from '../../src/config/resolve-profile.ts'
import type { Message } from '../../src/iso/message.ts'
import { isResponse } from '../../src/iso/mti.ts'
import { toMti1987 } from '../../src/issuer-sim/editions.ts'
import type { OperationView } from '../../src/issuer-sim/index.ts'
import { toResponseCode } from '../../src/issuer-sim/response-codes.ts'
import type { SeededRandom } from './seeded-random.ts'

const mtis1987 = { purchase: ['0100', '0200'], reversal: ['0400', '0420'] }
const defaultVariant = { name: 'iso87', profile: 'iso87', mtis: mtis1987, assignsRrn: false }
const variants = [
  defaultVariant,
  defaultVariant,
  {
    name: 'iso93',
    profile: 'iso93',
    mtis: { purchase: ['1100', '1200'], reversal: ['1400', '1420'] },
    assignsRrn: false,
  },
  { name: 'composite', profile: 'composite-profile.yaml', mtis: mtis1987, assignsRrn: true },
]

/** The host profile of one run. The checks read every variant's messages in 1987 terms, with the gateway's RRNs. */
export class HostVariant {
  readonly name: string
  readonly assignsRrn: boolean
  readonly resolved: ReturnType<typeof resolveProfile>
  readonly #rrnsByMessageId = new Map<string, string | undefined>()
  readonly #rrnsByStan = new Map<string, string | undefined>()

  constructor(seed: number, rng: SeededRandom) {
    const { name, profile, mtis, assignsRrn } = variants[seed % variants.length]
    const values = { purchaseMti: rng.pickItem(mtis.purchase), reversalMti: rng.pickItem(mtis.reversal) }
    const entry = createLayer({ file: 'simulation', key: '', isBuiltIn: false }, values, '.')
    this.name = name
    this.assignsRrn = assignsRrn
    this.resolved = resolveProfile(profile, import.meta.dirname, entry)
  }

  get is1993() {
    return this.resolved.settings.edition === 1993
  }

  normalizeMessage(message: Message): Message {
    const { mti, fields } = message
    if (this.is1993)
      return {
        mti: toMti1987(mti),
        fields: fields[39] ? { ...fields, 39: toResponseCode(fields[39]) } : fields,
      }
    if (!this.assignsRrn) return message
    const messageId = fields[7] + fields[11]
    if (!isResponse(mti)) {
      const rrn = fields[48]?.match(/^1012(.{12})/)?.[1]
      this.#rrnsByMessageId.set(messageId, rrn)
      if (mti < '0400') this.#rrnsByStan.set(fields[11], rrn)
    }
    return { mti, fields: { ...fields, 37: this.#rrnsByMessageId.get(messageId) } }
  }

  /** Takes the operations of one issuer's ledger. */
  normalizeLedger(operations: OperationView[]): OperationView[] {
    if (!this.assignsRrn)
      return operations.map((operation) => ({ ...operation, mti: toMti1987(operation.mti) }))
    const rrnsByHostRrn = new Map(operations.map(({ rrn, stan }) => [rrn, this.#rrnsByStan.get(stan)]))
    return operations.map((operation) => ({
      ...operation,
      rrn: rrnsByHostRrn.get(operation.rrn),
      originalRrn: rrnsByHostRrn.get(operation.originalRrn) ?? null,
    }))
  }
}
