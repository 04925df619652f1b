import type { FieldProblem, RequestError, UnsupportedFeature } from '../domain/errors.ts'
import { formatAmount } from '../domain/money.ts'
import { type ApiError, createApiError, createFieldError } from './errors.ts'
import { translatePaymentValueProblems } from './payment-value-errors.ts'

// The API's code and Spanish message for each error of the gateway.

const ruleMessages = {
  ambiguous_original: 'La referencia coincide con varias operaciones',
  incompatible_transaction_type: 'El tipo de transacción no admite esa operación original',
  unlinked_refund_not_allowed: 'Este cliente no puede devolver sin operación original',
  card_erased: 'Los datos de la tarjeta ya se borraron',
  not_capturable: 'Solo se captura una PREAUTORIZACION',
  not_refundable: 'Solo se devuelve una COMPRA aprobada o una preautorización capturada',
  already_captured: 'La preautorización ya tiene una captura viva',
  refunds_exceed_capture: 'Ya se devolvió un monto mayor',
  reversal_pending: 'La operación original o su captura tiene un reverso en curso',
  amendment_pending: 'La operación tiene una anulación o un ajuste en curso',
  advice_deferred: 'La operación tiene otro cambio sin resolver; repite el aviso',
  request_in_flight: 'La operación tiene otra solicitud en vuelo',
  reversal_of_reversal: 'Un reverso no se puede reversar',
  reversal_of_decline: 'Una operación RECHAZADA no tiene nada que reversar',
  has_active_capture:
    'Reversa primero su captura viva. Para liberar solo lo no capturado tras una captura no final, envía un reverso con monto',
  has_active_refunds: 'Reversa primero sus devoluciones vivas',
  has_partial_reversal:
    'Un reverso parcial posterior ya fijó el total; libera el monto con otro reverso parcial',
  not_incrementable: 'Solo se incrementa una PREAUTORIZACION aprobada',
  not_partially_reversible: 'Solo se reversa en parte una compra, preautorización o captura aprobada',
  increment_pending: 'La preautorización tiene un incremento sin resolver',
  hold_expired: 'La preautorización venció',
  has_active_amendment: 'Reversa primero su anulación o su ajuste',
}

const fieldMessages: Record<FieldProblem, string> = {
  missing_pan: 'falta el PAN: envíalo en el campo 2 o en una pista',
  pan_length: 'el PAN tiene de 12 a 19 dígitos',
  pan_differs_from_track: 'no coincide con el PAN de la pista',
  missing_amount: 'falta el monto',
  amount_format: 'envía 12 dígitos en unidades menores, como "000000125000"',
  zero_amount: 'envía un monto mayor que cero',
  foreign_merchant_id: 'ese código de comercio es de otro cliente',
  missing_stan: 'falta el STAN',
}

const unsupportedMessages: Record<UnsupportedFeature, string> = {
  mti: 'no se admite ese MTI',
  mac: 'no se admiten MAC',
  network_request: 'no se admiten mensajes de red',
}

export const panInTextMessage = 'se guarda en claro: no puede contener el PAN'

export function translateRequestError(error: RequestError): ApiError {
  switch (error.error) {
    case 'client_suspended':
      return createApiError('CLIENTE_SUSPENDIDO')
    case 'store_unavailable':
      return createApiError('ALMACEN_NO_DISPONIBLE')
    case 'overloaded':
      return createApiError('SATURADO')
    case 'not_found':
      return createApiError('NO_ENCONTRADA')
    case 'original_not_found':
      return createApiError(
        'NO_ENCONTRADA',
        'No existe una operación original con esa referencia, tarjeta, moneda y monto',
      )
    case 'key_reused':
      return { ...createApiError('IDEMPOTENCIA_CUERPO_DISTINTO'), idAutorizacion: error.operationId }
    case 'pan_in_key':
      return createFieldError('Idempotency-Key', panInTextMessage)
    case 'expiry_in_past':
      return createFieldError('venceEn', 'envía una fecha y hora futuras')
    case 'unmapped_partial_reversal':
      return createFieldError('monto', 'el perfil del emisor no admite reversos parciales')
    case 'unmapped_non_final_capture':
      return createFieldError('final', 'el perfil del emisor no admite capturas múltiples')
    case 'pan_in_reference':
      return createFieldError(
        error.text === 'reference' ? 'referenciaCliente' : 'referenciaTasa',
        panInTextMessage,
      )
    case 'token_not_found':
      return createApiError('NO_ENCONTRADA', 'No existe ese token, o ya se borró')
    case 'token_key_reused':
      return createApiError('IDEMPOTENCIA_CUERPO_DISTINTO', 'Esa clave ya se usó con otra tarjeta')
    case 'values_not_carried':
      return translatePaymentValueProblems(error.problems)
    case 'amount_exceeded':
      return createApiError(
        'MONTO_EXCEDIDO',
        `El monto disponible es ${formatAmount(error.availableMinor, error.currency)}`,
      )
    case 'state_not_capturable':
      return createApiError('ESTADO_INCOMPATIBLE', `No se captura una operación ${error.state}`)
    case 'state_not_amendable':
      return createApiError('ESTADO_INCOMPATIBLE', `No se anula ni se ajusta una operación ${error.state}`)
    case 'group_full':
      return createApiError(
        'ESTADO_INCOMPATIBLE',
        `La operación ya tiene el máximo de ${error.maxGroupSize} operaciones asociadas`,
      )
    case 'unsupported':
      return createFieldError(
        error.field ? `campos.${error.field}` : 'mti',
        unsupportedMessages[error.feature],
      )
    case 'invalid_field':
      return createFieldError(`campos.${error.field}`, fieldMessages[error.problem])
    case 'unencodable':
      return createFieldError(
        error.field ? `campos.${error.field}` : 'campos',
        `el emisor no admite ese valor (${error.message})`,
      )
    default:
      return createApiError('ESTADO_INCOMPATIBLE', ruleMessages[error.error])
  }
}
