import type { Operation } from '../../src/domain/operation.ts'
import type { SimulationEnvironment } from './environment.ts'
import type { WebhookEndpoint } from './webhook.ts'

/** The only client that has opted in, to every event. */
export const subscriberName = 'shop'

/** Each stored operation has exactly the events that docs/webhooks.md lists for its outcome and its client. */
export function auditWebhooks(
  environment: SimulationEnvironment,
  endpoint: WebhookEndpoint,
  rows: Operation[],
) {
  const unmatchedEvents = new Set(endpoint.acceptedEventIds.keys())
  for (const row of rows) {
    for (const type of listExpectedEventTypes(row)) {
      if (!unmatchedEvents.delete(`autorizacion.${type} ${row.rrn}`))
        environment.reportViolation('a webhook event was not delivered', `${type} ${row.rrn}`)
    }
  }
  for (const event of unmatchedEvents)
    environment.reportViolation('a webhook event matches no operation', event)
}

function listExpectedEventTypes({ client, kind, state, result, isExpired }: Operation): string[] {
  if (kind === 'REVERSO') return []
  const status = result?.status
  const hasOptedIn = client === subscriberName
  const approvalType = { CAPTURA: 'capturada', DEVOLUCION: 'devuelta' }[kind] ?? 'aprobada'
  const isExpectedByType = {
    reversada: state === 'REVERSADA',
    indeterminada_resuelta: state === 'REVERSADA' && status === 'INDETERMINADA',
    [approvalType]: hasOptedIn && status === 'APROBADA',
    rechazada: hasOptedIn && status === 'RECHAZADA',
    vencida: hasOptedIn && isExpired,
  }
  return Object.keys(isExpectedByType).filter((type) => isExpectedByType[type])
}
