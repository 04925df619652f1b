import { requestSettlement } from '../../src/admin/batches.ts'
import { ClientAdmin } from '../../src/clients/client-admin.ts'
import { createLayer } from '../../src/config/profile-files.ts'
import { resolveProfile } from '../../src/config/resolve-profile.ts'
import { formatAmountField } from '../../src/domain/money.ts'
import { issuerDefaults } from '../../src/gateway/issuer.ts'
import { isResponse, withoutRepeat } from '../../src/iso/mti.ts'
import { startSimulator } from '../../src/issuer-sim/index.ts'
import { endpoints } from '../../src/json-facade/endpoints.ts'
import { linkDefaults } from '../../src/link/settings.ts'
import { TemplateProfile } from '../../src/profiles/template-profile.ts'
import { Keyring } from '../../src/security/keyring.ts'
import { Store } from '../../src/store/store.ts'
import { auditBatches, auditCompletions } from './audit-settlement.ts'
import { Disk } from './disk.ts'
import { type RunOptions, SimulationEnvironment } from './environment.ts'
import { isMoneyMti } from './invariant-checker.ts'
import { SimulatedNetwork } from './network.ts'
import { acquirerName, Node } from './node.ts'
import { keys, openInMemory } from './run.ts'
import { WebhookEndpoint } from './webhook.ts'

interface TotalsRunOptions extends RunOptions {
  completePurchases?: boolean
}

const issuerPort = 8583
/** Above the longest delay of a request: the network's, plus that of `overtaken`. */
const quietMs = 30_000
/** The gateway trusts a business date for at most a week ahead. */
const maxHostCutoverCount = 5
const maxFinalBatchCount = 8
/** Small, so that most batches have partial totals. */
const recentSeqCount = 2
/** Few amounts, so that errors in a batch's totals can offset each other. */
const commonAmounts = ['10.00', '25.00', '99.00']

/** By message class: each fault's rate and options. 25 to a reversal is a host that has forgotten its approval. */
const hostFaults = {
  2: [
    [0.04, 'silence'],
    [0.04, 'silence', { applied: true }],
    [0.03, '91', { applied: true }],
    [0.02, 'overtaken', { delayMs: 5000 }],
    [0.02, 'late-approval'],
    [0.03, '51'],
  ],
  4: [
    [0.1, 'lying-reversal'],
    [0.05, '25'],
    [0.05, 'lost-reversal'],
    [0.05, 'silence', { applied: true }],
  ],
  5: [
    [0.15, 'silence', { applied: true }],
    [0.1, '96'],
  ],
}

/**
 * Runs one seed with `confirm: totals`. Batches close on request and at the host's cutover, in the middle of traffic,
 * on top of the network's, the disk's and the process's faults. `options.seed` must be even, which selects a built-in
 * profile. With `completePurchases`, each purchase is an authorization and its completion, and inquiries confirm
 * reversals.
 */
export async function simulateTotals(options: TotalsRunOptions) {
  const environment = new SimulationEnvironment(options)
  const database = openInMemory(environment)
  await environment.timeline.runUntilSettled(runPhases(environment, database, options))
  await database.close()
  return environment
}

async function runPhases(environment: SimulationEnvironment, database, options: TotalsRunOptions) {
  const { rng, timeline, externalProcess } = environment
  const keyring = new Keyring(keys)
  const store = new Store(database, externalProcess)
  const admin = new ClientAdmin(store, keyring, 'simulation')
  const { apiKey } = await admin.add('shop', { deadlineMs: 1000 })
  await admin.add(acquirerName, {})
  const network = new SimulatedNetwork(environment)
  const hasBusinessDays = rng.nextBoolean(0.5)
  const simulator = await startHost(environment, network, hasBusinessDays)

  const storedByRrn = new Map()
  const onStored = (operation) => {
    const { kind, rrn, reversal } = operation
    if (kind === 'REVERSO') return
    storedByRrn.set(rrn, operation)
    if (reversal?.state === 'REVERSADA' && simulator.standing(rrn) !== 0)
      environment.reportViolation('false REVERSADA', rrn)
  }
  const ports = rng.nextBoolean(0.35) ? [9583, 9584] : [9583]
  const disk = new Disk(environment, database, { onStored }, ports.length > 1)
  const webhookEndpoint = new WebhookEndpoint(environment)
  const getIssuerSettings = () => createIssuerSettings(environment, options.completePurchases === true)
  const nodes = ports.map(
    (port) => new Node({ environment, network, disk, keyring, webhookEndpoint, getIssuerSettings }, port),
  )
  const settle = () =>
    requestSettlement(
      { store, actor: 'simulation' },
      'main',
      new Date(environment.wallMs()).toISOString().slice(0, 10),
    )

  await timeline.sleep(500)
  environment.areFaultsEnabled = true
  const payments = []
  for (let index = 0, cutoverCount = 0; index < options.operations; index++) {
    payments.push(submitPayment(environment, nodes, apiKey, index, !options.completePurchases))
    if (rng.nextBoolean(0.05)) await settle()
    if (hasBusinessDays && rng.nextBoolean(0.01) && cutoverCount++ < maxHostCutoverCount)
      simulator.startNextDay()
    await timeline.sleep(rng.nextLogUniform(10_000))
  }
  await Promise.all(payments)
  environment.areFaultsEnabled = false
  simulator.clearFaults()
  for (let count = 0; count < maxFinalBatchCount; count++) {
    await timeline.sleep(quietMs + 5000)
    if (count > 1 && (await store.queries.countPendingReversals()).length === 0) break
    await settle()
  }

  for (const { rrn, kind, state, reversal, capturedMinor, amountMinor } of storedByRrn.values()) {
    const expectedMinor = state === 'ANULADA' ? 0 : (capturedMinor ?? amountMinor)
    const isCharged = kind === 'COMPRA' && (state === 'APROBADA' || state === 'ANULADA')
    if (isCharged && !options.completePurchases && simulator.standing(rrn) !== expectedMinor)
      environment.reportViolation('the ledger differs from a sale and its amendments', rrn)
    if (reversal === null) continue
    environment.countOutcome(`reversal of ${kind}`)
    environment.countOutcome(reversal.cycle > 1 ? 'repeated reversal' : 'single reversal')
    if (reversal.state !== 'REVERSADA') environment.reportViolation('unconfirmed reversal', rrn)
    else if (simulator.standing(rrn) !== 0) environment.reportViolation('false REVERSADA', rrn)
  }
  await auditBatches(environment, store, [...storedByRrn.values()])
  if (options.completePurchases)
    await auditCompletions(environment, store, simulator, [...storedByRrn.values()])
}

function createIssuerSettings({ host }: SimulationEnvironment, completePurchases: boolean) {
  const name = host.is1993 ? 'iso93' : 'iso87'
  const purchaseMti = (host.is1993 ? '1' : '0') + (completePurchases ? '100' : '200')
  const { wire } = host.resolved
  const entry = createLayer({ file: 'simulation', key: '', isBuiltIn: false }, { purchaseMti }, '.')
  const profile = new TemplateProfile(resolveProfile(name, '.', entry).settings)
  const { networkManagement } = profile
  const link = {
    ...linkDefaults,
    wire,
    networkManagement,
    name: 'main',
    addresses: [{ host: 'issuer', port: issuerPort }],
  }
  const confirm = completePurchases ? 'inquiry' : 'totals'
  return [{ ...issuerDefaults, confirm, completePurchases, quietMs, recentSeqCount, profile, link }]
}

async function startHost(
  environment: SimulationEnvironment,
  network: SimulatedNetwork,
  hasBusinessDays: boolean,
) {
  const clock = environment.externalProcess
  // Rare faults leave batches that balance, which is when a false confirmation can occur.
  const intensity = environment.rng.pickItem([0.1, 0.3, 1])
  const simulator = await startSimulator({
    port: issuerPort,
    dialect: environment.host.resolved.wire.dialect,
    messagesMax: 1,
    clock,
    network: network.bindToProcess(clock),
    cutover: hasBusinessDays ? '00:00' : undefined,
  })
  network.observers.set(issuerPort, {
    onWritten: ({ mti, fields }) =>
      environment.writeTrace(
        `wire ${mti} ${[7, 11, 37, 4, 39, 15, 66, 97].map((number) => fields[number] ?? '-').join(' ')}`,
      ),
    mayDuplicate: ({ mti }) => isResponse(mti) || !isMoneyMti(mti),
    onArrival({ mti, fields }) {
      if (mti === '0510' && fields[66]) environment.countOutcome(`DE66 ${fields[66]}`)
      if (isResponse(mti) || !environment.areFaultsEnabled) return true
      const [, fault, options] =
        hostFaults[mti[1] === '1' ? 2 : mti[1]]?.find(([rate]) =>
          environment.rng.nextBoolean(rate * intensity),
        ) ?? []
      // A host does not decline an advice.
      if (fault === undefined || (fault === '51' && mti[2] === '2')) return true
      environment.countOutcome(`${withoutRepeat(mti)} ${fault}`)
      simulator.emit(fault, { mti: withoutRepeat(mti), ...options })
      return true
    },
  })
  return simulator
}

/** A purchase, which may then be refunded, voided or adjusted. Each may be reversed. */
async function submitPayment(
  { rng, timeline }: SimulationEnvironment,
  nodes: Node[],
  apiKey: string,
  index: number,
  hasAmendments: boolean,
) {
  const post = async ({ url }, step: string, body: object, id?: string) => {
    const headers = {
      authorization: `Bearer ${apiKey}`,
      'idempotency-key': `${step}-${index}`.padEnd(16, '_'),
      traceparent: `00-${'1'.repeat(32)}-${'1'.repeat(16)}-01`,
    }
    const response = await rng.pickItem(nodes).sendRequest({ url, params: { id }, headers, body })
    const view = response && JSON.parse(response.text)
    return view?.resultado === 'APROBADA' ? view : undefined
  }
  const monto = rng.nextBoolean(0.5) ? rng.pickItem(commonAmounts) : `${rng.nextInteger(100, 9000)}.00`
  const credencial = { pan: '4111111111111111', vencimiento: '3112' }
  const purchase = await post(endpoints.authorize, 'purchase', {
    operacion: 'COMPRA',
    monto,
    moneda: '928',
    credencial,
  })
  let id = purchase?.idAutorizacion
  if (id && rng.nextBoolean(0.15)) id = (await post(endpoints.refund, 'refund', {}, id))?.idAutorizacion
  else if (id && hasAmendments && rng.nextBoolean(0.3)) {
    const amountMinor = Number(monto) * 100 + rng.pickItem([0, 0, -500, 500])
    const campos = {
      2: credencial.pan,
      3: '020000',
      4: formatAmountField(amountMinor),
      37: purchase.rrn,
      49: '928',
    }
    const amendment = await post(endpoints.iso, 'amendment', { mti: '0200', campos })
    id = amendment?.idAutorizacion ?? id
  }
  if (!id || !rng.nextBoolean(0.25)) return
  await timeline.sleep(rng.nextLogUniform(30_000))
  await post(endpoints.reverse, 'reversal', {}, id)
}
