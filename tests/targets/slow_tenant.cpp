// A server with many tenants, of which one is slow. It serves itself until its input ends.
#include "target.h"

#include <memory>
#include <string>
#include <thread>

enum class Plan {
    Free,
    Paid
};

struct Customer {
    int id;
    std::string name;
    Plan plan;
};

struct Order {
    std::shared_ptr<int> basket;
    const Customer *customer;
    double price;
};

static inline __attribute__((always_inline)) void look_up(const Customer &customer)
{
    struct timespec pause = {0, customer.id == 73 ? 3 * MS : 0};
    if (pause.tv_nsec)
        nanosleep(&pause, nullptr);
    KEEP(&customer);
}

class Shop
{
  public:
    PROBED int place(const Order &order, int count)
    {
        look_up(*order.customer);
        placed += count;
        return count % 2 ? -1 : placed;
    }

  private:
    int placed = 0;
};

static void serve()
{
    Shop shop;
    for (int i = 0;; i++) {
        Customer customer{i % 100, "tenant-" + std::to_string(i % 100), Plan(i % 2)};
        KEEP(shop.place(Order{nullptr, &customer, i % 10 / 4.0}, i % 7));
        target_sleep(MS);
    }
}

int main()
{
    std::thread(serve).detach();
    while (target_next())
        continue;
    _exit(0);
}
