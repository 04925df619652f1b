import type { Gateway } from '../../src/gateway/gateway.ts'
import type { ProcessInstance, SimulationEnvironment } from './environment.ts'

const maxUnreadMs = 6000

export const sheddingOutcomes = ['shed HTTP request', 'shed socket message', 'shed message: copy rejected']

/**
 * Simulated work takes no time, so no queue forms. Input is instead reported as having waited in a socket's buffer,
 * which makes the admission controller of `gateway` shed it.
 */
export function injectOverload(
  environment: SimulationEnvironment,
  instance: ProcessInstance,
  { payments, events }: Gateway,
) {
  const { admission, submitAcquirerRequest } = payments
  const admitSocketMessage = admission.admitSocketMessage.bind(admission)
  const [httpOutcome, socketOutcome, copyOutcome] = sheddingOutcomes
  instance.getUnreadMs = () =>
    environment.shouldInject('input left unread') ? environment.rng.nextInteger(1, maxUnreadMs) : 0
  events.on('rejected', (_, code) => code === 'SATURADO' && environment.countOutcome(httpOutcome))
  admission.admitSocketMessage = (...parameters) => {
    const admitting = admitSocketMessage(...parameters)
    admitting?.then((decision) => decision === 'overloaded' && environment.countOutcome(socketOutcome))
    return admitting
  }
  payments.submitAcquirerRequest = async (...parameters) => {
    const submission = await submitAcquirerRequest(...parameters)
    if (submission?.error === 'overloaded') environment.countOutcome(copyOutcome)
    return submission
  }
}
