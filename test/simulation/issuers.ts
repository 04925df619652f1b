import type { Message } from '../../src/iso/message.ts'
import { isResponse, withoutRepeat } from '../../src/iso/mti.ts'
import { type Simulator, startSimulator } from '../../src/issuer-sim/index.ts'
import type { SimulationEnvironment } from './environment.ts'
import {
  actionCodeSubstitutes,
  approvalSubstitutes,
  formatIssuerFaultName,
  invalidApprovals,
  issuerFaults,
  unlistedCode,
} from './faults.ts'
import { type InvariantChecker, isApprovalCode, isMoneyMti } from './invariant-checker.ts'
import type { SimulatedNetwork } from './network.ts'

export const issuerPorts = [8583, 8584]

const messageTypes = { 4: 'reversal', 6: 'inquiry', 8: 'echo' }
const getMessageType = (mti: string) => messageTypes[mti[1]] ?? (mti[2] === '2' ? 'advice' : 'request')

const faultsByMessageType = Object.fromEntries(
  Object.entries(issuerFaults).map(([messageType, faults]) => [
    messageType,
    faults.map((text) => {
      const [fault, applied] = text.split(' ')
      return { name: formatIssuerFaultName(messageType, text), fault, applied: applied !== undefined }
    }),
  ]),
)

/** The product's own simulator, with a fault armed just before a message reaches it. */
export async function startIssuer(
  environment: SimulationEnvironment,
  network: SimulatedNetwork,
  invariantChecker: InvariantChecker,
  port: number,
  securityOptions: object | undefined,
) {
  const simulator = await startSimulator({
    ...securityOptions,
    port,
    dialect: environment.host.resolved.wire.dialect,
    assignRrn: environment.host.assignsRrn,
    messagesMax: 1,
    clock: environment.externalProcess,
    network: network.bindToProcess(environment.externalProcess),
  })
  const lastAdvice = { arrivedAtMs: -1 }
  network.observers.set(port, {
    onWritten: (message) => invariantChecker.onWritten(message),
    // A switch that repeated a request would charge it twice, whatever the gateway did.
    mayDuplicate: ({ mti }) => isResponse(mti) || !isMoneyMti(mti),
    onArrival(message) {
      const { mti, fields } = message
      if (!isResponse(mti)) {
        // So would an issuer that received an advice after its repeat.
        if (isMoneyMti(mti) && mti.endsWith('20') && invariantChecker.sentByRrn.get(fields[37]).isRepeated)
          return false
        armFault(environment, simulator, invariantChecker, message, lastAdvice)
      } else if (isMoneyMti(mti) && isApprovalCode(fields[39])) invariantChecker.onApprovalArrived(fields[37])
      return true
    },
  })
  return simulator
}

function armFault(
  environment: SimulationEnvironment,
  simulator: Simulator,
  invariantChecker: InvariantChecker,
  { mti, fields }: Message,
  lastAdvice: { arrivedAtMs: number },
) {
  const channel = invariantChecker.storedByRrn.get(fields[37])?.channel
  // A 1993 profile sends a JSON capture as an advice, which the gateway reverses as it does a request.
  const messageType = channel === 'json' && isMoneyMti(mti) ? 'request' : getMessageType(mti)
  const arrivedAtMs = environment.externalProcess.monotonicMs()
  if (messageType === 'advice') lastAdvice.arrivedAtMs = arrivedAtMs
  const choice = faultsByMessageType[messageType].find(({ name }) => environment.shouldInject(name))
  if (choice === undefined) return
  const { fault, applied } = choice
  if (fault === 'partial' && mti[2] === '2') return
  // A fault is armed by MTI, so an acquirer's advice earlier in the same read would get the fault of this capture.
  if (messageType === 'request' && mti[2] === '2' && lastAdvice.arrivedAtMs === arrivedAtMs) return
  const { is1993 } = environment.host
  // Neither has an action code. Each would become a listed decline that is posted, which no gateway could detect.
  if (is1993 && (fault === unlistedCode || fault === '06')) return
  // Only the simulated acquirer reverses a decline with `unlistedCode`, so other callers get a plain decline.
  const isPlainDecline = fault === unlistedCode && channel !== 'socket'
  if (fault in invalidApprovals || (approvalSubstitutes.includes(fault) && !isPlainDecline)) {
    simulator.script((request, processRequest) => {
      if (request.fields[11] !== fields[11]) return undefined
      simulator.script()
      const posted = processRequest()
      if (Number(posted.fields[39]) !== 0) return posted
      // 85 approves only a zero amount.
      if (fault in invalidApprovals || fault === '85') invariantChecker.invalidApprovalRrns.add(fields[37])
      const changes = invalidApprovals[fault] ?? {
        39: is1993 ? actionCodeSubstitutes[fault] : fault,
        ...(fault === unlistedCode && { 38: undefined }),
      }
      return { mti: posted.mti, fields: { ...posted.fields, ...changes } }
    })
    return
  }
  const { rng } = environment
  let delayMs: number | undefined
  if (fault === 'delay' || fault === 'late-approval')
    delayMs = rng.nextInteger(500, rng.pickItem([4000, 20_000]))
  if (fault === 'overtaken' && rng.nextBoolean(0.5)) delayMs = rng.nextInteger(1000, 60_000)
  simulator.emit(fault, { mti: withoutRepeat(mti), applied, delayMs })
}
