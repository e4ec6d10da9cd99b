{{ config(materialized="table") }}

select customer, sum(amount) as amount
from {{ source("raw", "raw_orders") }}
where status = 'paid'
group by customer
